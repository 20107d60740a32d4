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

EXAMPLES = sorted(PROJECT.glob("examples/partners/*.toml"))
PARTNERS = [read_partner(path) for path in EXAMPLES]

TASK_WORDS = ["taskId", "model", "prompt", "region", "language", "deadline", "chatgpt"]
REPLY_WORDS = ["tasks", "accepted", "results", "code", "data", "jobs", "items", "job_no", "state"]
WORDS = st.sampled_from(TASK_WORDS + REPLY_WORDS)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=5),
    max_leaves=15,
)


def mistakes_in(tmp_path, content):
    (tmp_path / "p.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(Invalid) as raised:
        read_partner(tmp_path / "p.toml")
    return str(raised.value)


def test_every_mistake_is_named_at_once_and_no_secret_is_quoted(tmp_path):
    said = mistakes_in(
        tmp_path,
        """
        name = "no good"
        gateway_url = "http://tasks.example"
        gateway_token = "Bearer hunter2"
        gateway_qsp = 5
        fee_jpy = 0.0000001
        [models.a]
        platform = "opneai"
        api_key = "hunter2 "
        gateway_qps = 1
        [models.b]
        platform = "openai_compatible"
        model = "m"
        api_key = "hunter2"
        [protocol.pull]
        tasks = "data.["
        path = "/tasks?n={count}"
        [protocol.submit]
        body = "mrege(task, result)"
        [protocol.error_codes]
        nope = 1
        """,
    )
    for expected in [
        "has 13 mistakes",
        "name: must be 1 to 63",
        "gateway_url: must be https",
        "gateway_token: a key or token is ASCII without spaces",
        "gateway_qsp: is not a setting here; did you mean gateway_qps?",
        "more than six decimal places",
        "models.a.platform: must be 'openai'",
        "models.a.model: is missing",
        "models.a.gateway_qps: is not a setting here; it belongs under another heading",
        "models.b: the platform openai_compatible needs a base_url",
        "protocol.pull.tasks: is not JMESPath",
        "protocol.pull.path: has {count}, but takes {limit}",
        "protocol.submit.body: calls mrege()",
        "protocol.error_codes.nope: must be",
    ]:
        assert expected in said
    assert "hunter2" not in said


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name = ", "not valid TOML"),
        ('name = "取引先"'.encode("shift_jis"), "not UTF-8"),
        ("a = " + "[" * 50_000, "nested"),
        ("#" * 100_001, "larger than"),
        ("fee_jpy = nan", "fee_jpy: an amount must be a number"),
        ("fee_jpy = -1", "fee_jpy: must be from 0"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unusable_file_is_refused_with_the_cause(tmp_path, content, cause):
    assert cause in mistakes_in(tmp_path, content)


def test_a_file_as_people_save_it_reads_the_same(tmp_path):
    text = EXAMPLES[0].read_text()
    for clean, typed in [('"acme"', '" Acme "'), ("2.5", '"¥2.50"'), ('"openai"', '"OpenAI"')]:
        text = text.replace(clean, typed)
    text = text.replace('example/v1"', 'example/v1/"').replace("\n", "\r\n")
    (tmp_path / "p.toml").write_bytes(text.encode("utf-8-sig"))
    assert read_partner(tmp_path / "p.toml") == PARTNERS[0]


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
