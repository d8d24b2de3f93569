"""`plan`, `flush` and `smoke`: the commands for the invalidator."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from attrs import asdict
from typer import Argument, Option, Typer

from sluice.invalidator.settings import (
    FILE_NAME,
    GLOBS,
    MOST_PATHS,
    MOST_WILDCARDS,
    REWRITES,
    Settings,
)
from sluice.ports import SluiceError
from sluice.settings import duration
from sluice_cli.commands.history import headline, show_paths
from sluice_cli.commands.options import Distributions, Json, with_stack_options
from sluice_cli.services.options import read_option
from sluice_cli.terminal import (
    announce,
    counted,
    err,
    exit_on_signals,
    print_json,
    say,
    showing_progress,
)

if TYPE_CHECKING:
    from sluice_cli.services.flush import FlushResult
    from sluice_cli.services.plan import Preview
    from sluice_cli.services.stack import StackOptions

app = Typer()

DEFAULTS = Settings()


@app.command()
def plan(
    old_dir: Annotated[Path | None, Argument(help="The site as it is deployed.")] = None,
    new_dir: Annotated[Path | None, Argument(help="The new build of the site.")] = None,
    changed: Annotated[Path | None, Option(help="A file of changed keys, one per line.")] = None,
    all_keys: Annotated[
        Path | None, Option("--all", help="A file of all the site's keys, one per line.")
    ] = None,
    max_paths: Annotated[
        int, Option(min=1, max=MOST_PATHS, help="The most paths that the plan may have.")
    ] = DEFAULTS.max_paths,
    max_wildcards: Annotated[
        int, Option(min=1, max=MOST_WILDCARDS, help="The most wildcards among those paths.")
    ] = DEFAULTS.max_wildcards,
    index_document: Annotated[
        str, Option(metavar="NAME", help="The file that is served for a folder's URL.")
    ] = DEFAULTS.index_document,
    clean_urls: Annotated[
        bool, Option("--clean-urls", help="The site serves about.html at /about too.")
    ] = False,
    single_page_app: Annotated[
        bool, Option("--single-page-app", help="The site serves its root page for every route.")
    ] = False,
    ignore: Annotated[list[str] | None, Option(metavar="GLOB", help="Keys to leave out.")] = None,
    rewrites: Annotated[
        list[str] | None, Option(metavar="RULE", help="A rule such as 'app/index.html -> /app/*'.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show the best invalidation for a deploy. It needs no AWS account."""
    from sluice_cli.services import site_keys
    from sluice_cli.services.plan import preview

    settings = Settings(
        max_paths=max_paths,
        max_wildcards=max_wildcards,
        index_document=read_option("--index-document", FILE_NAME, index_document),
        clean_urls=clean_urls,
        single_page_app=single_page_app,
        ignore=read_option("--ignore", GLOBS, ",".join(ignore or [])),
        rewrites=read_option("--rewrites", REWRITES, "\n".join(rewrites or [])),
    )
    if old_dir and new_dir and not (changed or all_keys):
        with showing_progress() as on_progress:
            deploy = site_keys.compare_folders(old_dir, new_dir, on_progress)
    elif changed and all_keys and not old_dir:
        deploy = site_keys.Deploy(site_keys.read_list(changed), site_keys.read_list(all_keys))
    else:
        raise SluiceError("Give either OLD_DIR and NEW_DIR, or both --changed FILE and --all FILE.")
    result = preview(deploy, settings)
    if as_json:
        print_json(asdict(result))
    else:
        _show_plan(result)


def _show_plan(result: "Preview") -> None:
    from sluice_cli.services.plan import FREE_PATHS_A_MONTH, cost_of

    if not result.paths:
        say("Nothing changed, so there is nothing to invalidate.")
        return
    say(f"{counted(len(result.paths), 'path')} for {counted(result.changed, 'changed key')}:")
    for path in result.paths:
        say(f"  {path}", "bold")
    say(f"Evictions: {result.evicted:,} of {counted(result.unchanged, 'unchanged object')}")
    free = f"{FREE_PATHS_A_MONTH:,} free paths"
    say(f"Cost: ${result.cost_usd:.3f}, once the month's {free} are spent")
    if (exact := result.exact_paths) and exact != result.paths:
        say(
            f"A stack would send the {counted(len(exact), 'exact path')} instead "
            f"(${cost_of(len(exact)):.3f}), since they fit the budget and need no listing of "
            "the bucket."
        )


@app.command()
@with_stack_options
def flush(
    wait: Annotated[bool, Option("--wait", help="Wait until CloudFront has finished.")] = False,
    distribution: Distributions = None,
    *,
    options: "StackOptions",
    as_json: Json = False,
) -> None:
    """Invalidate the pending changes now."""
    from sluice_cli.services import flush as service

    announce(stack := options.find_stack())
    result = service.flush(stack, distribution or [])
    if not as_json:
        _show_flush(result)
    for warning in result.warnings:
        say(f"Warning: {warning}", "yellow", to=err)
    is_only_planned = result.planned and not (result.invalidations or result.earlier)
    if wait and not (result.errors or is_only_planned):
        with showing_progress() as on_progress:
            service.wait_for_cloudfront(stack, result, on_progress)
        say("CloudFront has finished.", "green", to=err)
    if as_json:
        print_json(
            {
                "paths": result.paths,
                "invalidations": [asdict(each) for each in result.invalidations],
                "planned": [asdict(each) for each in result.planned],
                "errors": result.errors,
                "warnings": result.warnings,
            }
        )
    if result.errors:
        raise SluiceError(f"{' '.join(result.errors.values())} The changes stay pending.")


def _show_flush(result: "FlushResult") -> None:
    if not (result.invalidations or result.planned or result.errors):
        say("Nothing was pending.")
    for each in [*result.invalidations, *result.planned]:
        say(headline(each))
        show_paths(each)


@app.command()
@with_stack_options
def smoke(
    timeout: Annotated[str, Option(help="How long to wait for the invalidation.")] = "15m",
    distribution: Distributions = None,
    *,
    options: "StackOptions",
    as_json: Json = False,
) -> None:
    """Check that an upload leads to an invalidation. The test file is deleted afterwards."""
    from sluice_cli.services.smoke import smoke_test

    seconds = read_option("--timeout", duration("1s", "2h"), timeout)
    announce(stack := options.find_stack())
    exit_on_signals()
    with showing_progress() as on_progress:
        found = smoke_test(stack, seconds, on_progress, distribution or [])
    if as_json:
        print_json({id_: asdict(each) for id_, each in found.items()})
        return
    for id_, each in found.items():
        say(f"{id_}: invalidation {each.id} covered it after {each.seconds} s.", "green")
