"""`sluice plan`: the invalidator's planner, on keys from this machine."""

import json
from collections.abc import Iterable
from urllib.parse import unquote

from attrs import asdict, frozen

from sluice.invalidator.plan import Budget, Plan, best_plan, counted_evictions, exact_plan
from sluice.invalidator.settings import Settings
from sluice.invalidator.urls import Site, targets_of
from sluice_cli.commands.terminal import counted, say
from sluice_cli.services.site_keys import Deploy

DOLLARS_PER_PATH = 0.005
FREE_PATHS = 1000  # a month, for each account


@frozen
class Preview:
    paths: list[str]
    changed: int
    unchanged: int
    evicted: int
    cost_usd: float
    exact_paths: list[str] | None
    """Set if they fit the budget. A stack then sends these, and does not list the bucket."""


def preview(deploy: Deploy, settings: Settings) -> Preview:
    site = Site(
        index_document=settings.index_document,
        clean_urls=bool(settings.clean_urls),
        fallback_pages=(f"/{settings.index_document}",) if settings.single_page_app else (),
    )
    changed = {key for key in deploy.changed if not settings.ignores(key)}
    unchanged = deploy.present - changed
    targets, budget = targets_of(site, changed), Budget(settings.max_paths, settings.max_wildcards)
    best = best_plan(targets, budget, counted_evictions(site, unchanged, targets))
    exact = exact_plan(targets)
    return Preview(
        paths=best.paths,
        changed=len(changed),
        unchanged=len(unchanged),
        evicted=count_evicted(best, site, unchanged),
        cost_usd=round(len(best.paths) * DOLLARS_PER_PATH, 3),
        exact_paths=exact.paths if exact.fits(budget) else None,
    )


def plan_of(paths: list[str]) -> Plan:
    return Plan(
        urls=frozenset(unquote(path) for path in paths if not path.endswith("*")),
        prefixes=frozenset(unquote(path[:-1]) for path in paths if path.endswith("*")),
    )


def count_evicted(plan: Plan, site: Site, unchanged: Iterable[str]) -> int:
    return sum(
        any(plan.covers(url) for urls in site.addresses(key) for url in urls) for key in unchanged
    )


def show(result: Preview, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(result), indent=2))
        return
    if not result.paths:
        say("Nothing changed, so there is nothing to invalidate.")
        return
    say(f"{counted(len(result.paths), 'path')} for {counted(result.changed, 'changed key')}:")
    for path in result.paths:
        say(f"  {path}", "bold")
    say(f"Evictions: {result.evicted:,} of {counted(result.unchanged, 'unchanged object')}")
    say(f"Cost: ${result.cost_usd:.3f}, once the month's {FREE_PATHS:,} free paths are spent")
    if result.exact_paths and result.exact_paths != result.paths:
        exact = counted(len(result.exact_paths), "exact path")
        cost = len(result.exact_paths) * DOLLARS_PER_PATH
        say(f"A stack would send the {exact} (${cost:.3f}): they fit, so it lists nothing.")
