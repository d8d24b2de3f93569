from typing import TYPE_CHECKING

from attrs import frozen

from sluice.aws.calls import calling
from sluice.ports import CallFailed, GroupSize

if TYPE_CHECKING:
    from mypy_boto3_autoscaling import AutoScalingClient


@frozen
class AutoScalingGroup:
    client: "AutoScalingClient"
    name: str

    def size(self) -> GroupSize:
        with calling(f"read the group {self.name}"):
            reply = self.client.describe_auto_scaling_groups(AutoScalingGroupNames=[self.name])
        for group in reply["AutoScalingGroups"]:
            return GroupSize(group["DesiredCapacity"], group["MinSize"], group["MaxSize"])
        raise CallFailed(f"There is no Auto Scaling group {self.name} in this region.")

    def resize(self, workers: int) -> None:
        with calling(f"set the desired capacity of {self.name} to {workers}"):
            self.client.set_desired_capacity(
                AutoScalingGroupName=self.name, DesiredCapacity=workers, HonorCooldown=False
            )
