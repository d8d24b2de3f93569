import re

import pytest

from tests.support.console import ORIGIN, PORT, links, words
from tests.support.stored_uploads import failure, orders

READS = ("Get", "List", "Describe", "Query", "BatchGet", "Head")


def crawl(web):
    """Every page that links lead to. Of those that differ only in their values, it takes one."""
    waiting, pages = ["/"], {}
    while waiting:
        address = waiting.pop().partition("#")[0]
        if (kind := re.sub(r"=[^&]*", "", address)) not in pages:
            pages[kind] = page = web.get(address)
            waiting += links(page) if page.mimetype == "text/html" else []
    return pages


@pytest.mark.parametrize("address", ["/", "/settings", "/static/console.css", "/no-such-page"])
@pytest.mark.parametrize("query", ["", "?token=", "?token=wrong", "?token=é"])
def test_without_the_link_nothing_is_shown_or_read(web, calls, address, query):
    answer = web.app.test_client().get(address + query)
    assert answer.status_code == 401
    assert "123456789012" not in answer.text
    assert calls == []


def test_the_token_is_exchanged_for_a_cookie_that_scripts_and_other_sites_cannot_use(web):
    answer = web.app.test_client().get(web.access.link)
    assert (answer.status_code, answer.location) == (303, "/")
    cookie = answer.headers["Set-Cookie"]
    assert re.fullmatch(rf"sluice-{PORT}=[\w-]{{43}}; HttpOnly; Path=/; SameSite=Strict", cookie)
    assert web.access.link.partition("=")[2] not in cookie


def test_the_link_of_another_console_is_refused(start):
    assert start().app.test_client().get(start().access.link).status_code == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.com"},
        {"Host": f"example.com:{PORT}"},
        {"Host": f"127.0.0.1.example.com:{PORT}"},
        {"Host": "127.0.0.1:9"},
        {"Origin": "https://example.com"},
        {"Origin": "http://127.0.0.1:9"},
        {"Origin": f"{ORIGIN}.example.com"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
    ],
    ids=str,
)
def test_a_foreign_request_is_refused_even_with_the_cookie_or_the_token(web, calls, headers):
    cookie = web.client.get_cookie(f"sluice-{PORT}", "127.0.0.1")
    client = web.app.test_client(use_cookies=False)
    headers = {"Cookie": f"{cookie.key}={cookie.value}"} | headers
    answers = [client.get("/", headers=headers), client.get(web.access.link, headers=headers)]
    answers += [client.post(each, headers=headers) for each in web.changing_addresses()]
    assert {each.status_code for each in answers} == {403}
    assert calls == []


def test_a_link_on_another_page_may_lead_to_the_console_but_a_form_there_may_not(web):
    headers = {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}
    assert web.client.get("/activity", headers=headers).status_code == 200
    assert web.client.post("/resume", headers=headers).status_code == 403


def test_no_get_changes_anything_and_every_page_names_its_stack(web, letters, uploads, calls):
    uploads.settle(uploads.add("a.csv", orders(3)), {1: failure()})
    calls.clear()
    pages = crawl(web)
    for address in [*web.changing_addresses(), "/dead-letters/export?all=1"]:
        web.get(address, **({} if "?" in address else {"all": 1, "value": "1/s", "name": "rate"}))
    assert len(pages) > 15
    assert {each for each in calls if not each.startswith(READS)} == set()
    for address, page in pages.items():
        assert page.status_code == 200, address
        policy = page.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert not re.search(r"unsafe|http|\*|data:", policy)
        if page.mimetype == "text/html":
            assert "Stack test Account 123456789012 Region us-east-1" in words(page)
            assert not re.search(r'(src|href|action)="(?![/#])|"//| style=', page.text), address


def test_a_read_only_console_offers_no_change_and_refuses_each(start, letters, uploads, calls):
    uploads.add("a.csv", orders(3))
    web = start(is_read_only=True)
    for address, page in crawl(web).items():
        assert page.status_code == 200, address
        assert 'method="post"' not in page.text, address
    calls.clear()
    assert len(web.changing_addresses()) > 10
    for address in web.changing_addresses():
        assert web.post(address, all="1").status_code == 403
    assert calls == []
    assert len(web.get("/dead-letters/export", all=1).text.splitlines()) == 4


@pytest.mark.parametrize(
    "back", ["//example.com", "/\\example.com", "https://example.com", "/\t/x"]
)
def test_an_action_leads_back_only_to_the_console(web, back):
    assert web.client.post("/resume", data={"back": back}).location.startswith("/?task=")


def test_a_request_over_the_limit_is_refused_with_the_limit(web):
    answer = web.client.post(
        "/uploads",
        environ_overrides={"CONTENT_LENGTH": str(300 << 20)},
        content_type="multipart/form-data; boundary=x",
    )
    assert answer.status_code == 413
    assert "256 MiB for a file" in words(answer)
