"""Whatever a gateway sends is read as something definite."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sekisho.core.errors import Invalid
from sekisho.core.messages import Reply
from sekisho.feed import verdicts
from sekisho.feed.gateway import Gateway
from sekisho.feed.offers import deadline_of, id_of, read_order
from sekisho.feed.partner import Partner
from sekisho.feed.partner_file import read_partner
from sekisho.feed.providers.answers import Failure
from sekisho.sandbox.deploy import PROJECT
from tests.support.feed import offer, settings

PARTNERS = [read_partner(path) for path in sorted(PROJECT.glob("examples/partners/*.toml"))]

TASK_WORDS = ["taskId", "model", "prompt", "region", "language", "deadline", "chatgpt"]
REPLY_WORDS = ["tasks", "accepted", "results", "code", "data", "jobs", "items", "job_no", "state"]
WORDS = st.sampled_from(TASK_WORDS + REPLY_WORDS)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=5),
    max_leaves=15,
)


@pytest.mark.parametrize(
    "written",
    [
        "2026-05-15T03:00:00Z",
        " 2026-05-15t12:00:00.5+09:00",
        "2026-05-15 03:00",
        1778814000,
        "1778814000",
        1778814000_250,
        "1778814000250",
    ],
)
def test_a_deadline_is_read_in_each_usual_spelling(written):
    assert deadline_of(PARTNERS[0], offer("t", deadline=written)) == 1778814000


@given(st.sampled_from(PARTNERS), JSON, st.sampled_from([200, 204, 404, 500]))
def test_no_reply_breaks_the_readers(partner, document, status):
    reply = Reply(status, body=json.dumps(document).encode())
    assert len(verdicts.of_reply(partner.protocol, reply, ["t"])) == 1
    with suppress(Invalid):
        assert isinstance(Gateway(None, partner).offers_in(reply), list)


@given(st.dictionaries(WORDS, JSON))
def test_any_offer_is_an_order_or_a_named_failure(fields):
    task = offer("t") | fields
    assert id_of(PARTNERS[0], task) in (None, str(task["taskId"]))
    order = read_order(PARTNERS[0], task)
    assert order.message if isinstance(order, Failure) else order.question.prompt == task["prompt"]


def test_a_batch_reply_delivers_only_the_tasks_that_it_clearly_names():
    protocol = Partner.model_validate(settings(protocol={"batch": {"path": "/r"}})).protocol
    acks = [("a", True), ("b", True), ("b", False), ("stranger", True)]
    named = {"results": [{"taskId": name, "accepted": accepted} for name, accepted in acks]}
    for document, delivered in [(named, [True, False, False]), ({"accepted": True}, [False] * 3)]:
        said = verdicts.of_reply(protocol, Reply.of_json(200, document), ["a", "b", "c"])
        assert [each == verdicts.DELIVERED for each in said] == delivered
