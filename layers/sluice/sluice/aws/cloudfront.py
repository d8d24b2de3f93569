from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from attrs import frozen

from sluice.aws.calls import calling

if TYPE_CHECKING:
    from mypy_boto3_cloudfront import CloudFrontClient


@frozen
class CloudFront:
    client: "CloudFrontClient"

    def configuration(self, distribution_id: str) -> Mapping[str, Any]:
        with calling(f"read distribution {distribution_id}"):
            return self.client.get_distribution_config(Id=distribution_id)["DistributionConfig"]

    def caches_by_query(self, cache_policy_id: str) -> bool:
        """Whether the policy makes query strings part of the cache key."""
        with calling(f"read cache policy {cache_policy_id}"):
            policy = self.client.get_cache_policy(Id=cache_policy_id)["CachePolicy"]
        key = policy["CachePolicyConfig"].get("ParametersInCacheKeyAndForwardedToOrigin")
        return key is not None and key["QueryStringsConfig"]["QueryStringBehavior"] != "none"

    def invalidate(self, distribution_id: str, paths: Sequence[str], reference: str) -> str:
        with calling(f"invalidate distribution {distribution_id}"):
            reply = self.client.create_invalidation(
                DistributionId=distribution_id,
                InvalidationBatch={
                    "Paths": {"Quantity": len(paths), "Items": list(paths)},
                    "CallerReference": reference,
                },
            )
        return reply["Invalidation"]["Id"]
