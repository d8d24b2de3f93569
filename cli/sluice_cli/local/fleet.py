"""A user's own queue and Auto Scaling group, which a local stack needs to have a scaler."""

from boto3 import Session

from sluice.aws.calls import CONFIG
from sluice.aws.queues import arn_of

QUEUE, DEAD_LETTER_QUEUE, GROUP = "renders", "renders-dlq", "render-workers"
SETTINGS = {
    "watchdog/dead_after": f"{QUEUE}=2s",
    "scaler/steps": "0:1, 10:4, 20:8",
    "scaler/release_after": "2s",
}


def prepare(session: Session) -> list[str]:
    """Creates the queue and the group. Returns the parameter overrides that name them."""
    sqs = session.client("sqs", config=CONFIG)
    for name in (QUEUE, DEAD_LETTER_QUEUE):
        sqs.create_queue(QueueName=name)
    session.client("autoscaling", config=CONFIG).create_auto_scaling_group(
        AutoScalingGroupName=GROUP, MinSize=0, MaxSize=12, DesiredCapacity=1
    )
    arn = arn_of(session, QUEUE)
    return [f"WatchedQueueArns={arn}", f"ScalerQueueArn={arn}", f"AutoScalingGroupName={GROUP}"]
