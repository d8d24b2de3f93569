"""What is particular to one vendor, and how a recipe combines with the user's own settings."""

import json

import pytest

from tests.support.processor_rig import TIMED_OUT, answer
from tests.support.vendors.batch_apis import Airtable, Elasticsearch, HubSpot, Mailchimp, Salesforce
from tests.support.vendors.feeding import details, fed, lettered_rows, rig_for, upload
from tests.support.vendors.single_apis import (
    Anthropic,
    GitHub,
    OpenAI,
    Shopify,
    Slack,
    Stripe,
    Twilio,
)
from tests.support.vendors.strict import HOST, TOKEN

BEARER, BASIC = f"bearer {TOKEN}", f"basic any:{TOKEN}"
HUBSPOT = {"vendor": "hubspot", "auth": BEARER}
SALESFORCE = {"vendor": "salesforce", "body": '$merge([$, {"attributes": {"type": "Contact"}}])'}


def contacts(count, bad=()):
    return [{"email": f"Bad-{n}" if n in bad else f"User{n}@a.example"} for n in range(count)]


def answering(mock, vendor, *answers, job=None, **settings):
    """Plays one job against these answers, of which the last is repeated, for an hour."""
    rig, remaining = rig_for(mock(), vendor=vendor, **settings), iter(answers)
    rig.api.answer = lambda call: next(remaining, answers[-1])
    rig.send(job or {"email": "a@a.example"})
    rig.play(3600)
    return rig


@pytest.mark.parametrize("refuses_whole", [False, True])
def test_hubspot_finds_the_bad_rows_whichever_way_it_refuses_them(refuses_whole):
    mock, rows = HubSpot(refuses_whole=refuses_whole), contacts(100, bad=(3, 64))
    rig = fed(mock, rows, **HUBSPOT)
    assert len({each["email"] for each in mock.stored}) == 98
    assert len(mock.stored) == 98
    assert sorted(row["email"] for row in lettered_rows(rig)) == ["Bad-3", "Bad-64"]
    assert len(rig.api.calls) <= (27 if refuses_whole else 1)


def test_hubspot_gets_one_address_once_in_a_batch_and_its_changes_in_order():
    addresses = ["Ann@a.example", "bo@a.example", "ann@A.example", " ANN@a.example "]
    mock = HubSpot()
    rig = fed(mock, [{"email": each, "n": n} for n, each in enumerate(addresses)], **HUBSPOT)
    assert [each["n"] for each in mock.stored] == ["0", "1", "2", "3"]
    assert rig.letters == []


def test_hubspot_is_not_sent_a_row_with_no_address():
    rig = fed(HubSpot(), [{"email": "", "n": 1}, {"email": "a@a.example", "n": 2}], **HUBSPOT)
    assert [len(call.data["inputs"]) for call in rig.api.calls] == [1]
    assert "email" in details(rig)[0]


def test_hubspot_names_the_missing_column():
    rig = fed(HubSpot(), [{"E-mail": "a@a.example"}], **HUBSPOT)
    assert rig.api.calls == []
    assert "email" in details(rig)[0]


@pytest.mark.parametrize(
    "body",
    [
        '{"email": Mail, "city": Town}',
        '{"id": Mail, "idProperty": "email", "properties": {"city": Town}}',
        '{"id": Mail, "idProperty": "email", "objectWriteTraceId": Town, '
        '"properties": {"city": Town}}',
    ],
)
def test_hubspot_takes_a_body_of_properties_or_a_whole_input(body):
    mock, rows = HubSpot(), [{"Mail": mail, "Town": "Oslo"} for mail in ("A@a.example", "Bad")]
    rig = fed(mock, rows, body=body, **HUBSPOT)
    assert mock.stored == [{"email": "A@a.example", "city": "Oslo"}]
    assert lettered_rows(rig) == rows[1:]


def test_hubspot_upserts_by_another_property():
    mock, body = HubSpot(), '{"id": $number(No), "idProperty": "number", "properties": {"a": A}}'
    fed(mock, [{"No": "7", "A": "x"}], body=body, **HUBSPOT)
    assert mock.stored == [{"number": 7, "a": "x"}]


@pytest.mark.parametrize("name", ["objectWriteTraceId", "ids"])
def test_one_hubspot_error_may_name_several_inputs_and_one_input_may_have_several(name):
    errors = [
        {"message": "No such city", "context": {name: ["user0@a.example", "user2@a.example"]}},
        {"message": "No such owner", "context": {name: ["user2@a.example"]}},
    ]
    rig = rig_for(HubSpot(), **HUBSPOT)
    rig.api.script(answer(207, {"results": [{"id": "1"}], "errors": errors}))
    upload(rig, contacts(3))
    rig.play()
    assert details(rig) == ["HTTP 207: No such city", "HTTP 207: No such city; No such owner"]


@pytest.mark.parametrize(
    "body", [{"results": []}, {"results": [], "errors": [{"message": "Something failed"}]}]
)
def test_a_hubspot_answer_that_accounts_for_no_input_delivers_nothing(body):
    rig = answering(HubSpot, "hubspot", answer(207, body))
    assert "does not fit" in details(rig)[0]


def test_a_hubspot_conflict_is_not_retried():
    rig = answering(HubSpot, "hubspot", answer(409, {"category": "CONFLICT"}))
    assert len(rig.api.calls) == 1
    assert "CONFLICT" in details(rig)[0]


def test_salesforce_gets_one_external_id_once_in_a_batch_if_the_user_names_it():
    mock, rows = Salesforce(), [{"Key__c": key, "Email": "a@a.example"} for key in "AbaB"]
    rig = fed(mock, rows, auth=BEARER, item_key="$lowercase(Key__c)", **SALESFORCE)
    assert mock.stored == rows
    assert len(rig.api.calls) == 2


def test_an_expired_salesforce_session_is_renewed_without_a_notice():
    mock, tokens = Salesforce(), iter(["expired", TOKEN])
    auth = json.dumps({"token_url": f"{HOST}/token", "client_id": "a", "client_secret": "b" * 20})
    rig = rig_for(mock, auth=auth, **SALESFORCE)
    rig.api.answer = lambda call: (
        answer(200, {"access_token": next(tokens)}) if call.url.endswith("/token") else mock(call)
    )
    rig.send({"Key__c": "1", "Email": "a@a.example"})
    rig.play()
    assert len(mock.stored) == 1
    assert rig.subjects == []


def test_airtable_updates_whole_records():
    mock, body = Airtable(), '{"id": Record, "fields": {"Seats": $number(Seats)}}'
    mock.method = "PATCH"
    rows = [{"Record": "rec1", "Seats": "4"}]
    fed(mock, rows, vendor="airtable", auth=BEARER, method="patch", body=body)
    assert mock.stored == [{"Seats": 4}]


def test_an_airtable_column_may_be_named_fields():
    mock = Airtable()
    fed(mock, [{"fields": "wheat"}], vendor="airtable", auth=BEARER)
    assert mock.stored == [{"fields": "wheat"}]


def test_mailchimp_takes_a_whole_member_and_updates_one_that_recurs():
    mock, rows = Mailchimp(), [{"Mail": m} for m in ("Ann@a.example", "ann@a.example", "Bad")]
    body = '{"email_address": Mail, "status": "pending", "merge_fields": {"A": 1}, "tags": ["x"]}'
    rig = fed(mock, rows, vendor="mailchimp", auth=BASIC, body=body)
    member = {"status": "pending", "merge_fields": {"A": 1}, "tags": ["x"]}
    assert mock.stored == [member | {"email_address": row["Mail"]} for row in rows[:2]]
    assert lettered_rows(rig) == rows[2:]


def test_elasticsearch_keeps_a_document_as_it_is():
    mock = Elasticsearch()
    documents = [{"tags": ["one"], "grid": [[1], []], "none": None, "n": 2**60 + 1}, {"_id": "a"}]
    rig = rig_for(mock, vendor="elasticsearch", auth=BASIC)
    rig.send(*documents)
    rig.play()
    assert mock.stored == documents


@pytest.mark.parametrize("count", [1, 2])
def test_elasticsearch_takes_a_body_with_its_own_action(count):
    mock, rows = Elasticsearch(), [{"No": "1", "Seats": "many"}, {"No": "2", "Seats": "3"}][:count]
    body = '[{"create": {"_id": No}}, {"seats": Seats}]'
    rig = fed(mock, rows, vendor="elasticsearch", auth=BASIC, body=body)
    assert mock.stored == [{"_id": "2", "seats": "3"}][: count - 1]
    assert details(rig) == ["HTTP 200: mapper_parsing_exception: failed to parse many"]


def test_a_shopify_query_that_is_not_valid_is_a_letter():
    rig = answering(Shopify, "shopify", answer(200, {"errors": [{"message": "No field 'emial'"}]}))
    assert len(rig.api.calls) == 1
    assert "emial" in details(rig)[0]


def test_declined_cards_are_letters_and_no_outage():
    rows = [{"email": f"{n}@a.example", "source": "tok_chargeDeclined"} for n in range(20)]
    rig = fed(Stripe(), rows, vendor="stripe", auth=BEARER)
    assert len(rig.api.calls) == 20
    assert len(rig.letters) == 20
    assert rig.subjects == ["[test] rows.csv has finished, and 20 of its 20 rows failed"]


def test_stripe_is_not_retried_if_it_says_so():
    rig = answering(Stripe, "stripe", Stripe().error(500, "api_error", "Failed", "false"))
    assert len(rig.api.calls) == 1
    assert len(rig.letters) == 1


def test_twilio_gets_a_list_as_a_repeated_name():
    body = '{"To": To, "From": "+15005550006", "Body": "Hi", "MediaUrl": $split(Media, " ")}'
    rows = [{"To": "+15005550001", "Media": "a b"}]
    rig = fed(Twilio(), rows, vendor="twilio", auth=f"basic AC0123:{TOKEN}", body=body)
    assert rig.bodies[0].endswith(b"&MediaUrl=a&MediaUrl=b")


def test_a_full_twilio_queue_is_a_throttle():
    full = Twilio().error(400, 21611, "This 'From' number has too many queued messages")
    rig = answering(Twilio, "twilio", full, full, 201, max_attempts="1")
    assert len(rig.api.accepted()) == 1


@pytest.mark.parametrize(
    ("mock", "vendor"),
    [
        (Airtable, "airtable"),
        (GitHub, "github"),
        (Shopify, "shopify"),
        (Slack, "slack"),
        (Twilio, "twilio"),
    ],
)
def test_a_call_that_may_have_created_something_is_not_repeated(mock, vendor):
    rig = answering(mock, vendor, TIMED_OUT, 200)
    assert len(rig.api.calls) == 1
    assert len(rig.letters) == 1


def every_item(status, kind):
    item = {"index": {"status": status, "error": {"type": kind, "reason": "Blocked"}}}
    return answer(200, {"errors": True, "items": [item]})


@pytest.mark.parametrize(
    ("mock", "vendor", "throttle"),
    [
        (Elasticsearch, "elasticsearch", every_item(429, "cluster_block_exception")),
        (Shopify, "shopify", answer(200, {"errors": [{"message": "Throttled"}]})),
    ],
)
def test_a_throttle_inside_a_200_spends_no_attempt(mock, vendor, throttle):
    rig = answering(mock, vendor, throttle, max_attempts="1")
    assert len(rig.queue.messages) == 1
    assert rig.letters == []


CREATED = {"customerCreate": {"customer": {"id": "1"}}}
FAULT = [{"message": "Internal error", "extensions": {"code": "INTERNAL_SERVER_ERROR"}}]


@pytest.mark.parametrize(
    ("mock", "vendor", "refusal"),
    [
        (Slack, "slack", Slack().error("internal_error")),
        (Shopify, "shopify", answer(200, {"data": CREATED, "errors": FAULT})),
        (OpenAI, "openai", OpenAI().error(429, "rate_limit_exceeded", "Request too large for it")),
    ],
)
def test_an_error_that_a_repeat_would_not_cure_or_would_double_is_a_letter(mock, vendor, refusal):
    rig = answering(mock, vendor, refusal)
    assert (len(rig.api.calls), len(rig.letters)) == (1, 1)


def test_a_blank_elasticsearch_id_fails_its_row_alone():
    mock = Elasticsearch()
    rig = fed(mock, [{"_id": "", "a": 1}, {"_id": "b", "a": 2}], vendor="elasticsearch", auth=BASIC)
    assert mock.stored == [{"_id": "b", "a": "2"}]
    assert "_id" in details(rig)[0]


def test_an_unknown_property_is_refused():
    rig = fed(HubSpot(), [{"email": "a@a.example", "colour": "red"}], **HUBSPOT)
    assert "colour" in details(rig)[0]


SPEND_CAP = {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}
OWN_LIMIT = "You have reached your specified workspace API usage limits."


@pytest.mark.parametrize(
    ("mock", "vendor", "refusal"),
    [
        (HubSpot, "hubspot", answer(403, {"category": "MISSING_SCOPES"})),
        (Salesforce, "salesforce", answer(403, [{"errorCode": "API_DISABLED_FOR_ORG"}])),
        (
            Airtable,
            "airtable",
            answer(429, {"errors": [{"error": "PUBLIC_API_BILLING_LIMIT_EXCEEDED"}]}),
        ),
        (Shopify, "shopify", Shopify().error("ACCESS_DENIED")),
        (Shopify, "shopify", answer(402, {"errors": "Unavailable Shop"})),
        (Shopify, "shopify", Shopify().error("SHOP_INACTIVE")),
        (Elasticsearch, "elasticsearch", every_item(403, "security_exception")),
        (Slack, "slack", Slack().error("missing_scope")),
        (Slack, "slack", Slack().error("no_permission")),
        (OpenAI, "openai", answer(400, {"error": {"code": "billing_hard_limit_reached"}})),
        (OpenAI, "openai", OpenAI().error(429, "insufficient_quota", "Check your plan")),
        (Anthropic, "anthropic", answer(429, {"type": "error", "error": SPEND_CAP})),
        (Anthropic, "anthropic", Anthropic().error(400, "invalid_request_error", OWN_LIMIT)),
    ],
)
def test_an_error_that_needs_a_person_notifies_and_keeps_the_job(mock, vendor, refusal):
    rig = answering(mock, vendor, refusal)
    assert len(rig.subjects) == 1
    assert len(rig.queue.messages) == 1
    assert rig.letters == []


def test_anthropics_version_may_be_lost_with_the_recipes_headers_but_no_job_is():
    mock = Anthropic()
    rig = rig_for(mock, vendor="anthropic", headers=f"x-api-key: {TOKEN}")
    rig.send({"model": "small", "max_tokens": 5, "messages": []})
    rig.play(60)
    assert "anthropic-version" in rig.topic.published[0][1]
    assert rig.letters == []


@pytest.mark.parametrize(
    ("mock", "settings"),
    [
        (OpenAI, {"vendor": "openai", "auth": BEARER}),
        (
            Anthropic,
            {"vendor": "anthropic", "headers": f"x-api-key: {TOKEN}\nanthropic-version: 1"},
        ),
    ],
)
def test_the_estimate_of_tokens_keeps_within_cost_rate(mock, settings):
    mock = mock(tokens_a_minute=6000)
    rig = rig_for(mock, cost_rate="6000/min", **settings)
    for length in range(100, 6100, 200):
        messages = [{"role": "user", "content": "x" * length}]
        rig.send({"model": "small", "max_tokens": 400, "messages": messages})
    rig.play()
    assert len(mock.stored) == 30
    assert mock.over_limit == 0


def test_githubs_hourly_limit_on_new_content_holds():
    mock = GitHub()
    fed(mock, [{"title": f"Issue {n}"} for n in range(520)], vendor="github", auth=BEARER)
    assert len(mock.stored) == 520
    assert mock.over_limit == 0
