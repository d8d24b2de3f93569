"""Reads a distribution's configuration, to learn under which URLs it serves the bucket."""

import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote

from sluice.invalidator.settings import Settings
from sluice.invalidator.urls import Site
from sluice.ports import SluiceError

# This matches REST, dual-stack and website endpoints. A host with no bucket name is path-style.
_S3_HOST = re.compile(r"(?:(?P<bucket>.+)\.)?s3(?:[.-][a-z0-9-]+){0,3}\.amazonaws\.com(?:\.cn)?")
_REWRITING_EVENTS = {"viewer-request", "origin-request"}

Config = Mapping[str, Any]


class NotServed(SluiceError):
    """No invalidation of this distribution could reach the bucket's objects."""

    def __init__(self, title: str, reason: str) -> None:
        super().__init__(reason)
        self.title = title


def read_site(
    distribution_id: str,
    config: Config,
    bucket: str,
    settings: Settings,
    *,
    caches_by_query: Callable[[str], bool],
    own_function: str = "",
) -> Site:
    """`own_function` is the stack's own CloudFront function, which only finds index documents."""
    if config.get("ConnectionMode") == "tenant-only":
        raise NotServed(
            f"{distribution_id} is a multi-tenant distribution",
            f"Distribution {distribution_id} is multi-tenant (its ConnectionMode is tenant-only), "
            "and Sluice cannot invalidate its tenants. Take it out of DistributionIds, and use "
            "`aws cloudfront create-invalidation-for-distribution-tenant` for each tenant.",
        )
    origins = _items(config, "Origins")
    folders = {
        origin["Id"]: folder
        for origin in origins
        if (folder := _folder_served(origin, bucket)) is not None
    }
    if not folders:
        hosts = ", ".join(origin["DomainName"] for origin in origins)
        raise NotServed(
            f"{distribution_id} does not serve the site's bucket",
            f"Distribution {distribution_id} does not serve the bucket {bucket}: its origins are "
            f"{hosts}. Correct DistributionIds or SiteBucket, and deploy again.",
        )
    serving = set(folders) | {
        group["Id"]
        for group in _items(config, "OriginGroups")
        if any(member["OriginId"] in folders for member in _items(group, "Members"))
    }
    behaviours = [
        behaviour
        for behaviour in [config["DefaultCacheBehavior"], *_items(config, "CacheBehaviors")]
        if behaviour["TargetOriginId"] in serving
    ]

    def caches_queries(behaviour: Config) -> bool:
        if policy := behaviour.get("CachePolicyId"):
            return caches_by_query(policy)
        return bool(behaviour.get("ForwardedValues", {}).get("QueryString"))

    rewrites = any(_may_rewrite(behaviour, own_function) for behaviour in behaviours)
    return Site(
        origin_folders=tuple(sorted(set(folders.values()))),
        index_document=settings.index_document,
        root_object=config.get("DefaultRootObject", "").removeprefix("/"),
        clean_urls=rewrites if settings.clean_urls is None else settings.clean_urls,
        query_patterns=tuple(
            "/" + behaviour.get("PathPattern", "*").removeprefix("/")
            for behaviour in behaviours
            if caches_queries(behaviour)
        ),
        fallback_pages=_fallback_pages(config, settings),
    )


def _folder_served(origin: Config, bucket: str) -> str | None:
    host = _S3_HOST.fullmatch(origin["DomainName"].lower())
    if not host:
        return None
    path = unquote(origin.get("OriginPath", "")).strip("/")
    served = host["bucket"]
    if not served:
        served, _, path = path.partition("/")
    if served != bucket.lower():
        return None
    return f"{path}/" if path else ""


def _may_rewrite(behaviour: Config, own_function: str) -> bool:
    return any(
        function["EventType"] in _REWRITING_EVENTS and function.get("FunctionARN") != own_function
        for kind in ("FunctionAssociations", "LambdaFunctionAssociations")
        for function in _items(behaviour, kind)
    )


def _fallback_pages(config: Config, settings: Settings) -> tuple[str, ...]:
    if settings.single_page_app is False:
        return ()
    pages = {
        unquote(response["ResponsePagePath"])
        for response in _items(config, "CustomErrorResponses")
        if response.get("ResponsePagePath") and str(response.get("ResponseCode")) == "200"
    }
    if settings.single_page_app:
        pages.add(f"/{settings.index_document}")
    return tuple(sorted(pages))


def _items(parent: Config, name: str) -> list[Config]:
    return list(parent.get(name, {}).get("Items", []))
