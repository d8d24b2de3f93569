"""`sluice ui` in Chromium, on a stack on the emulator. The tests share the stack and its data.

The screenshots of every page are left in pytest's temporary folder, for a person to look at.
"""

import json
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from sluice.aws.queues import arn_of
from sluice.aws.targets import Queues
from sluice.ports import Outgoing
from sluice_cli.local import sam
from sluice_cli.local.api import Answer, serving
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.uploads.service import UploadService
from tests.support.awkward import MARKUP, MIXED, REVERSED, UNBROKEN
from tests.support.browser import MISSING, find_chromium
from tests.support.console import failed_job
from tests.support.samples import texts
from tests.support.stacks import put_settings, sluice
from tests.support.waiting import PATIENCE, eventually

NAME = "console"
AWKWARD_FILE = f"{MARKUP}{UNBROKEN[:150]}{REVERSED}.csv"
expect.set_options(timeout=PATIENCE * 1000)


class World:
    def __init__(self, stack, api):
        self.stack, self.api, self.s3 = stack, api, stack.session.client("s3")
        queues = Queues(stack.session.client("sqs"))
        self.orders, self.dlq = (
            queues.queue(arn_of(stack.session, name)) for name in ("orders", "orders-dlq")
        )

    def fail(self, cause, *orders, **fields):
        """Has letters collected, and returns the address of their group."""
        jobs = (failed_job(order, cause, **fields)[2:] for order in orders)
        self.dlq.send_many([Outgoing(body, texts(**fault)) for body, fault in jobs])

        def collected():
            self.stack.run_round("Inspector")
            groups = DeadLetterService.of(self.stack).groups()
            return [g for g in groups if cause[:12] in g.cause and not self.dlq.depth().total]

        return f"/dead-letters/groups/{eventually(collected, 'the letters')[0].id}"

    def retried(self):
        bodies = []
        while found := self.orders.receive(wait=1, visibility_timeout=60):
            bodies += [json.loads(each.body)["order"] for each in found]
            self.orders.delete([each.receipt for each in found])
        return sorted(bodies)

    def put(self, bucket, key, text):
        self.s3.put_object(Bucket=self.stack.output(bucket), Key=key, Body=text)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        if not (path := find_chromium(playwright)):
            pytest.skip(MISSING)
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=path, args=[only_loopback])


@pytest.fixture(scope="module")
def world(browser, emulator, built):
    def decide(call):
        is_refused = json.loads(call.body)["name"] != "ok"
        return Answer(422, body=f"{MARKUP} {UNBROKEN}".encode()) if is_refused else Answer()

    sqs = emulator.session.client("sqs")
    for name in ("orders", "orders-dlq"):
        sqs.create_queue(QueueName=name)
    with serving(decide) as api:
        settings = {"url": api.url, "rate": "2/s", "payload": "rows", "auth": "bearer hunter2"}
        put_settings(emulator, NAME, "processor", **settings)
        put_settings(emulator, NAME, quiet="5m")
        overrides = [
            f"CollectedQueueArns={arn_of(emulator.session, 'orders-dlq')}",
            f"RetryTargetArns={arn_of(emulator.session, 'orders')}",
            "EnableFastWakeUp=false",
        ]
        yield World(sam.deploy(emulator, built, NAME, "--parameter-overrides", *overrides), api)


@contextmanager
def running_console(*options):
    command = [sys.executable, "-m", "sluice_cli", "ui", "--stack", NAME, "--no-browser", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def link(world):
    with running_console() as (_, link):
        yield link


@contextmanager
def visiting(browser, link, **options):
    """Fails if a page runs a stranger's script, breaks its policy, or asks another host."""
    origin, faults = link.partition("/?")[0], []
    with browser.new_context(base_url=origin, **options) as context:
        context.set_default_timeout(PATIENCE * 1000)
        page = context.new_page()
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("pageerror", faults.append)
        page.on("console", lambda m: "Failed to load" in m.text or faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(f"{origin}/") or faults.append(r.url))
        page.goto(link)
        yield page
    assert faults == []


@pytest.fixture
def page(browser, link):
    with visiting(browser, link) as page:
        yield page


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def banner(page):
    return page.locator("#banners")


def test_it_listens_only_on_loopback_and_says_when_it_has_stopped(browser, world):
    with running_console() as (process, link), visiting(browser, link) as page:
        sockets = psutil.Process(process.pid).net_connections()
        listening = [each.laddr for each in sockets if each.status == psutil.CONN_LISTEN]
        assert listening == [("127.0.0.1", urlsplit(link).port)]
        assert "token" not in page.url
        assert page.evaluate("document.cookie") == ""
        page.goto("/activity")
        process.terminate()
        assert process.wait(PATIENCE) in (0, 128 + signal.SIGTERM)
        expect(page.locator("#stale")).to_contain_text("The console has stopped")


def test_a_port_that_is_taken_is_refused_in_one_line(world):
    with socket.create_server(("127.0.0.1", 0)) as other:
        result = sluice(
            "ui", "--stack", NAME, "--no-browser", "--port", str(other.getsockname()[1])
        )
    assert result.returncode == 1
    assert re.fullmatch(r"Error: Port \d+ cannot be used: .*", result.stderr.splitlines()[-1])


def test_a_page_on_another_port_cannot_act_with_the_cookie(browser, link):
    origin = link.partition("/?")[0]
    form = f'<form method="post" action="{origin}/invalidations/flush"><button>Go</button></form>'
    with (
        serving(lambda _: Answer(200, {"Content-Type": "text/html"}, form.encode())) as other,
        browser.new_context() as context,
    ):
        page = context.new_page()
        page.goto(link)
        page.goto(other.url)
        with page.expect_response(f"{origin}/**") as answer:
            press(page, "Go")
        assert answer.value.status == 403


def test_a_letter_is_found_revealed_edited_and_retried_by_keyboard(page, world):
    world.fail("No such street", 101, 102, email="ann@example.com")

    def choose(name):
        for _ in range(50):
            page.keyboard.press("Tab")
            if page.locator(":is(a, button):focus", has_text=name).count():
                return page.keyboard.press("Enter")
        raise AssertionError(f"The keyboard cannot reach {name}")

    choose("Dead letters")
    page.wait_for_url("**/dead-letters")
    page.keyboard.type("/A-102\n")
    page.wait_for_url("**/dead-letters?q=A-102*")
    expect(page.locator("tbody tr")).to_have_count(1)
    choose("A-102")
    page.wait_for_url("**/letter?*")
    expect(page.get_by_label("Stack trace")).to_contain_text("Orders.cs:line 7")
    assert "ann@" not in page.content()
    choose("Reveal")
    expect(page.get_by_label("The letter's body")).to_contain_text("ann@example.com")
    choose("Edit and retry")
    page.wait_for_url("**/edit?*")
    page.get_by_label("Body").fill('{"order": "A-102b"}')
    choose("Retry with this body")
    expect(banner(page)).to_contain_text("Retried 1 letter.")
    assert world.retried() == ["A-102b"]


def test_live_updates_keep_the_reader_s_place(page, world):
    world.fail("The coupon has expired", 201)
    page.set_viewport_size({"width": 1200, "height": 330})
    page.goto("/dead-letters")
    row = page.locator("tr", has_text="The coupon has expired")
    row.get_by_role("checkbox").check()
    page.get_by_label("Source").fill("half typed")
    row.get_by_role("link").focus()
    page.evaluate("scrollTo(0, 130)")
    search = page.get_by_label("Search").bounding_box()

    world.fail("The basket is locked", *range(202, 210))
    expect(page.locator("tbody tr").first).to_contain_text("The basket is locked")
    expect(page.locator("tbody :checked")).to_have_count(1)
    expect(row.get_by_role("checkbox")).to_be_checked()
    expect(row.get_by_role("link")).to_be_focused()
    expect(page.get_by_label("Source")).to_have_value("half typed")
    assert page.get_by_label("Search").bounding_box() == search


def test_only_the_letters_that_are_meant_are_retried(page, world):
    page.goto(world.fail("The gift card is empty", *range(401, 406)))
    ticks = page.locator("tbody").get_by_role("checkbox")
    picked = [
        re.search(r"A-\d+", text)[0] for text in page.locator("tbody a").all_inner_texts()[:2]
    ]
    ticks.nth(0).press("Enter")
    ticks.nth(1).check()
    page.get_by_role("button", name="Retry", exact=True).dblclick(delay=50)
    expect(banner(page)).to_contain_text("Retried 2 letters.")
    page.go_back()
    expect(ticks).to_have_count(3)
    expect(page.locator("tbody :checked")).to_have_count(0)
    assert world.retried() == sorted(picked)


def test_a_long_retry_survives_a_reload_and_the_rest_is_exported_and_discarded(page, world):
    page.goto(world.fail("The card was declined", *range(300, 340)))
    press(page, "Retry all…")
    page.get_by_label("Rate").select_option("10/min")
    press(page, "Retry 40 letters")
    expect(banner(page)).to_contain_text(re.compile(r"Retrying: [1-9]\d? of 40"))
    page.reload()
    press(page, "Stop")
    expect(banner(page)).to_contain_text("Stopped after")
    sent = len(world.retried())
    assert f"Stopped after {sent} of 40." in banner(page).inner_text()
    expect(page.locator(".figure")).to_contain_text(f"{40 - sent} now")

    with page.expect_download() as download:
        press(page, "Export all")
        # On a busy machine, the file is not ready in time to be sent at once.
        eventually(lambda: download.is_done() or take_download(page), "the export")
    assert len(Path(download.value.path()).read_text().splitlines()) == 40 - sent
    press(page, "Discard all…")
    press(page, f"Discard {40 - sent} letters")
    expect(page.get_by_role("heading", name="This group is empty")).to_be_visible()


def take_download(page):
    page.wait_for_timeout(200)
    if (button := banner(page).get_by_role("link", name="Download")).count():
        button.click()
        return True
    return False


def test_a_dropped_file_is_previewed_uploaded_followed_paused_and_cancelled(page, world):
    page.goto("/uploads")
    text = "name,n\nbad,0\n" + "".join(f"ok,{n}\n" for n in range(1, 5000))
    transfer = page.evaluate_handle(
        """text => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], "dropped.csv"));
            return transfer;
        }""",
        text,
    )
    page.locator("#drop").dispatch_event("drop", {"dataTransfer": transfer})
    expect(page.get_by_role("heading", name="Request 1 of 5,000")).to_be_visible()
    assert "hunter2" not in page.content()
    assert world.api.calls == []
    press(page, "Upload")
    page.get_by_role("link", name="dropped.csv").click()
    expect(page.locator("#progress")).to_contain_text("It should finish")
    expect(page.locator("#rows")).to_contain_text("HTTP 422")
    for button, state in [("Pause", "Paused"), ("Resume", "Sending")]:
        press(page, button)
        expect(page.locator("main .badge")).to_have_text(state)
    page.get_by_role("link", name="Cancel the upload…").click()
    press(page, "Cancel the upload")
    expect(page.locator("main .badge")).to_have_text("Cancelled")

    with page.expect_download() as download:
        page.get_by_role("link", name="Rejects as CSV").click()
        eventually(lambda: download.is_done() or take_download(page), "the rejects")
    assert '"bad","0"' in Path(download.value.path()).read_text(encoding="utf-8-sig")


def test_a_distribution_is_flushed_and_its_history_says_why(page, world):
    for key in (f"{MARKUP}.html", f"{UNBROKEN}/{MIXED}.html"):
        world.put("SiteBucketName", key, "text")
    page.goto("/invalidations")
    expect(page.locator("main .heading").first).to_contain_text(re.compile("[1-9] changes pending"))
    press(page, f"Flush {world.stack.output('Distributions')}")
    expect(banner(page).locator(".good")).to_contain_text("Flush")
    page.locator("#history summary").first.click()
    expect(page.locator("#history details[open]")).to_contain_text("A path cannot reliably hold")


def test_a_setting_is_checked_as_it_is_saved(page):
    page.goto("/settings?q=max_attempts")
    page.get_by_role("link", name="max_attempts").click()
    page.get_by_label("New value").fill("many")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("It must be a whole number")
    page.get_by_label("New value").fill(" 3\n")
    press(page, "Save")
    expect(page.locator("tr:target")).to_contain_text(re.compile(r"3\s+SSM"))
    assert "q=max_attempts" in page.url
    assert sluice("config", "get", "max_attempts", "--stack", NAME).stdout == "3\n"


def test_the_chosen_theme_overrides_the_system_s_and_is_kept(page):
    def background():
        return page.evaluate("getComputedStyle(document.querySelector('.topbar')).backgroundColor")

    light = background()
    press(page, "Switch between the light and dark themes")
    page.goto("/activity")
    chosen = background()
    page.context.clear_cookies(name="sluice-theme")
    page.emulate_media(color_scheme="dark")
    page.reload()
    assert background() == chosen != light


@pytest.fixture(scope="module")
def awkward_group(world):
    world.put(
        "InboxBucketName", AWKWARD_FILE, f"name\nok\n{MARKUP.replace(chr(34), '')}\n{MIXED}\n"
    )
    uploads = UploadService.of(world.stack)
    eventually(lambda: [e for e in uploads.of_key(AWKWARD_FILE) if e.has_ended], "the upload")
    world.put("SiteBucketName", f"{UNBROKEN}{MARKUP}", "text")
    assert sluice("flush", "--stack", NAME).returncode == 0
    value = (MARKUP + UNBROKEN).replace("{", "")
    assert sluice("config", "set", "custom/note", value, "--stack", NAME).returncode == 0
    cause = f"Cannot parse {MARKUP} {REVERSED} {MIXED} {UNBROKEN}"
    return world.fail(cause, 901, 902, note=[MARKUP, REVERSED, MIXED], long=UNBROKEN * 100)


@pytest.mark.parametrize("width", [1280, 360])
@pytest.mark.parametrize("theme", ["light", "dark"])
def test_every_page_shows_awkward_text_as_text_and_fits_its_window(
    browser, link, awkward_group, theme, width, tmp_path
):
    size = {"width": width, "height": 800}
    with visiting(browser, link, color_scheme=theme, viewport=size) as page:

        def check(name, text="<script>"):
            expect(page.locator("main")).to_contain_text(text)
            page.wait_for_load_state()
            page.screenshot(path=tmp_path / f"{name}.png", full_page=True)
            assert page.locator("main img, main script").count() == 0, name
            assert "\u202e" not in page.locator("main").inner_text(), name
            assert page.evaluate("document.documentElement.scrollWidth") <= width, name
            expect(page.locator(".identity")).to_contain_text(re.compile(f"{NAME}.*0{{12}}", re.S))

        def follow(text):
            with page.expect_navigation():
                page.locator("main a", has_text=text).first.click()

        check("overview", "will not be retried automatically")
        for name, address in {
            "groups": "/dead-letters",
            "search": "/dead-letters?q=%22%3E%3Cscript%3E",
            "invalidations": "/invalidations",
            "settings": "/settings?set=on",
            "setting": "/settings/edit?name=custom/note",
            "uploads": "/uploads",
        }.items():
            page.goto(address)
            check(name, {"search": "No letter", "invalidations": "History"}.get(name, "<script>"))
        follow("<script>")
        check("upload")
        page.goto("/uploads")
        file = {"name": "<img src=x>.csv", "mimeType": "text/csv"}
        page.set_input_files("[type=file]", file | {"buffer": f"name\n<script>{UNBROKEN}".encode()})
        check("preview", "Request 1 of 1")
        page.goto(awkward_group)
        check("group")
        press(page, "Retry all…")
        check("retry", "Nothing is sent until")
        press(page, "Cancel")
        press(page, "Discard all…")
        check("discard", "This cannot be undone")
        press(page, "Keep them")
        follow("A-901")
        check("letter")
        page.get_by_role("link", name="Reveal").click()
        check("revealed", "Not masked")
        follow("Edit and retry")
        assert json.loads(page.get_by_label("Body").input_value())["note"][:2] == [MARKUP, REVERSED]
        page.screenshot(path=tmp_path / "edit.png", full_page=True)
        page.goto("/settings/doctor")
        check("doctor", "The last deploy")
        page.goto("/activity")
        check("activity", "<img src=x>.csv")
