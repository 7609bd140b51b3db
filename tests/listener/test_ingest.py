"""`POST /v1/messages`, with good input and bad."""

import asyncio
import base64
import gc
import json
import random
import threading
import weakref
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import httpx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import update

from crisis_alert.integrations.slack.blocks import excerpt, width
from crisis_alert.people import tokens
from crisis_alert.people.actor import SYSTEM
from crisis_alert.store import schema
from crisis_alert.triage.pending import Priority
from listener.context import ARRIVED, Context
from listener.groups import Groups
from listener.service import create_app
from tests.support.clinic import CRISIS, ROUTINE


def test_pushing_needs_a_live_token_with_the_ingest_role(clinic):
    def status(headers):
        return clinic.http.post("/v1/messages", json=clinic.message(), headers=headers).status_code

    session = {"Authorization": f"Bearer {clinic.token('admin', 'browser', 'session')}"}
    assert [status(headers) for headers in ({}, {"Authorization": "Bearer no"}, session)] == [401] * 3
    assert [status(clinic.headers(role)) for role in tokens.Role] == [202, 403, 403, 202]
    with clinic.db.begin() as tx:
        tokens.revoke(tx, "ingest", SYSTEM)
    assert status(clinic.headers("ingest")) == 401
    assert clinic.headers("admin")["Authorization"][10:] not in str(clinic.rows(schema.tokens))


def test_pushes_that_come_together_each_get_their_own_answer(clinic):
    good, viewer = clinic.headers("ingest"), clinic.headers("viewer")
    kinds = [(good, {}, 202)] * 5 + [(good, {"id": None}, 422), (viewer, {}, 403), ({}, {}, 401)]
    pushes = [(headers, clinic.message(ROUTINE, **fields), status) for headers, fields, status in kinds * 6]
    address = clinic.url.removeprefix("http://")
    with ExitStack() as stack:
        clients = [stack.enter_context(closing(HTTPConnection(address, timeout=30))) for _ in pushes]
        for client, (headers, message, _) in zip(clients, pushes, strict=True):
            client.request("POST", "/v1/messages", json.dumps(message).encode(), headers)
        assert [client.getresponse().status for client in clients] == [status for _, _, status in pushes]
    accepted = {message["id"] for _, message, status in pushes if status == 202}
    assert {row.external_id for row in clinic.rows(schema.messages)} == accepted
    assert {row.priority for row in clinic.rows(schema.pending)} == {Priority.FRESH}


def as_one_group(clinic, pushes):
    """A task for each pair of headers and a body. All arrive in one turn of the event loop."""
    app = create_app(Context(clinic.db, clinic.settings))

    async def arrived(scope, receive, send):
        await app(scope | {"state": {ARRIVED: True}}, receive, send)

    async def status(headers, body):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(arrived), base_url="http://listener") as http:
            return (await http.post("/v1/messages", content=body, headers=headers)).status_code

    return [asyncio.create_task(status(*push)) for push in pushes]


def test_a_refused_push_does_not_cost_the_others_their_shared_commit(clinic):
    good, clinic.clock.running = clinic.headers("ingest"), True
    pushes = [(headers, json.dumps(clinic.message())) for headers in (good, {}, good, clinic.headers("viewer"))]

    async def push():
        return await asyncio.gather(*as_one_group(clinic, [*pushes, (good, "{")]))

    assert asyncio.run(push()) == [202, 401, 202, 403, 400]
    first, second = clinic.rows(schema.messages)
    assert first.received_at == second.received_at


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_push_that_waits_for_a_lock_holds_up_no_other_in_its_group(clinic):
    clinic.post(known := clinic.message(ROUTINE))
    pushes = [(clinic.headers("ingest"), json.dumps(message)) for message in (known, clinic.message())]

    async def push():
        with clinic.db.begin() as tx:
            tx.execute(update(schema.messages).values(sender="patient"))
            resend, fresh = as_one_group(clinic, pushes)
            assert await asyncio.wait_for(fresh, 10) == 202
            assert not resend.done()
        assert await resend == 202

    asyncio.run(push())
    assert len(clinic.rows(schema.messages)) == 2


def test_a_run_of_failing_groups_keeps_none_but_the_last_in_memory():
    class Item:
        pass

    def work(_group):
        raise ConnectionError

    async def push():
        groups, kept = Groups(work, most=2), weakref.WeakSet()
        for _ in range(20):
            kept.add(item := Item())
            with pytest.raises(ConnectionError):
                await groups.together(item)
        gc.collect()
        return len(kept)

    assert asyncio.run(push()) <= 2


def test_items_that_wait_share_a_group_and_a_stuck_group_holds_up_no_other():
    seen, free = [], threading.Event()

    def work(group):
        seen.append(list(group))
        assert group != ["stuck"] or free.wait(30)
        return [item.upper() for item in group]

    async def push():
        groups = Groups(work, most=2)
        stuck = asyncio.create_task(groups.together("stuck"))
        while not seen:
            await asyncio.sleep(0.01)
        others = await asyncio.gather(*map(groups.together, "abc"))
        free.set()
        return [await stuck, *others]

    assert asyncio.run(push()) == ["STUCK", "A", "B", "C"]
    assert sorted(seen) == [["a", "b"], ["c"], ["stuck"]]


def test_odd_characters_cost_no_message_its_alert(clinic):
    odd = [clinic.message("I want to\0 die", "p\0"), clinic.message(f"\ud83d {CRISIS}", attributes={"a\0": "\udc00"})]
    assert clinic.post([*odd, clinic.message()]).json() == {"accepted": 3, "rejected": []}
    clinic.settle()
    assert len(clinic.slack.cards) == 3


def test_a_bad_item_is_named_and_costs_no_other_its_assessment(clinic):
    response = clinic.post([7, clinic.message(), clinic.message(sent_at="yesterday"), {"id": "x", "patient_id": "p"}])
    clinic.settle()
    rejected = [(item["index"], item["error"].split(":")[0], item["kept"]) for item in response.json()["rejected"]]
    assert (response.status_code, rejected) == (202, [(0, "body", False), (2, "sent_at", True), (3, "text", True)])
    assert len(clinic.slack.cards) == 2


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_bad_input_gets_a_4xx_that_names_the_cause_and_echoes_nothing(clinic):
    for body, status, cause in [
        (f'{{"text": "{CRISIS}', 400, "not JSON"),
        (b"\xff\xfe\xfd", 400, "not JSON"),
        ("[" * 100_000, 400, "not JSON"),
        (json.dumps({"text": CRISIS}), 422, "id: Field required"),
        (json.dumps(clinic.message(None)), 422, "text: Input should be a valid string"),
        (json.dumps([{}] * 20_001), 413, "20,000"),
        (" " * (21 << 20), 413, "20 MB"),
    ]:
        response = clinic.http.post("/v1/messages", content=body, headers=clinic.headers("ingest"))
        assert (response.status_code, cause in response.text, "kill" in response.text) == (status, True, False), cause
    assert clinic.rows(schema.messages) == []


ANY_TEXT = st.text(st.characters(), max_size=60)


@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(ANY_TEXT, ANY_TEXT, ANY_TEXT, st.datetimes())
def test_any_acknowledged_message_is_assessed_and_its_card_accepted(clinic, name, noise, attribute, sent_at):
    before = len(clinic.slack.cards)
    fields = {"sent_at": sent_at.isoformat(), "attributes": {attribute: attribute}}
    message = clinic.message(f"{noise}\n{CRISIS}.\n{noise}", f"p{name}", **fields)
    assert clinic.post(message | {"id": message["id"] + name}).status_code == 202
    clinic.settle()
    assert len(clinic.slack.cards) == len(clinic.slack.calls("chat.postMessage")) == before + 1


@given(st.text("a &<😞", max_size=400), st.integers(40, 300), st.integers(0, 400), st.integers(0, 400))
def test_an_excerpt_fits_and_keeps_its_span_when_that_fits(text, limit, start, length):
    span = (min(start, len(text)), min(start + length, len(text)))
    shown = excerpt(text, limit, span)
    assert width(shown) <= limit
    assert text[span[0] : span[1]] in shown or width(text[span[0] : span[1]]) > limit - 2


def test_three_long_ids_of_wide_letters_are_stored_with_the_rest_of_their_list(clinic):
    draw = random.Random(0)
    wide = ["".join(chr(draw.randrange(0x20000, 0x2A6D0)) for _ in range(255)) for _ in range(3)]
    batch = [clinic.message(CRISIS, wide[0], id=wide[1], system=wide[2]), clinic.message()]
    assert [clinic.post(batch).json()["accepted"] for _ in range(2)] == [2, 2]
    clinic.settle()
    assert len(clinic.slack.cards) == 2


@pytest.mark.parametrize("encode", [base64.b64encode, base64.encodebytes, base64.urlsafe_b64encode, base64.b16encode])
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_binary_data_is_never_scored_but_the_words_beside_it_are(clinic, encode):
    data = encode(random.Random(0).randbytes(45_000)).decode()
    media = {"resourceType": "Media", "content": {"contentType": "image/png", "data": data}}
    clinic.http.post("/v1/fhir", json=media, headers=clinic.headers("ingest"))
    clinic.push(f"look: data:image/png;base64,{data} {CRISIS}")
    kept, pushed = clinic.rows(schema.messages)
    assert max(len(kept.text), len(pushed.text)) < 300
    assert (kept.decision, kept.escalate_at is not None, pushed.decision) == ("review", True, "alert")
