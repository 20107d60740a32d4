"""One bad task never holds up the good ones beside it."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest
from botocore.exceptions import EndpointConnectionError

from sekisho.core.jsontext import MAX_VALUES
from sekisho.core.messages import Reply
from sekisho.feed.gateway import MAX_PAGE_BYTES
from sekisho.feed.poller import MAX_PAGE_TASKS
from tests.support.feed import Faulty, offer


def run_page(feed, page):
    """Offer these very bytes as one page. Gives the poller's summary, and the results by id."""
    pages, results = [Reply(204), Reply(200, body=page)], {}

    def gateway(request):
        if request.method == "GET":
            return pages.pop()
        results[request.json()["taskId"]] = request.json()
        return Reply.of_json(200, {"accepted": True})

    feed.world.web.hosts["acme.example"] = gateway
    summary = feed.pull()
    feed.flow()
    return summary, results


def page_with(field, written):
    """A task `odd` whose field is written so, between two good ones."""
    tasks = [offer("a"), offer("odd", **{field: "HERE"}), offer("b")]
    return json.dumps({"tasks": tasks}).encode().replace(b'"HERE"', written)


def test_a_malformed_task_is_answered_unasked_and_does_not_hold_up_its_page(feed):
    refused = {
        "model": ({"model": "llama"}, "model_not_supported"),
        "no-model": ({"model": None}, "invalid_task"),
        "blank": ({"prompt": " "}, "invalid_task"),
        "typed": ({"prompt": ["a"]}, "invalid_task"),
        "long": ({"prompt": "a" * 100_001}, "invalid_task"),
        "region": ({"region": "Atlantis"}, "region_not_supported"),
        "deadline": ({"deadline": "01/02/2026"}, "invalid_task"),
        "unset-time": ({"deadline": "0001-01-01T00:00:00Z"}, "invalid_task"),
    }
    unusable = [None, 5, {}, offer(""), offer(".."), offer("x" * 257), offer("t", taskId=True)]
    summary = feed.pull(
        *unusable, *(offer(name, **fields) for name, (fields, _) in refused.items()), offer("good")
    )
    feed.flow()

    assert (summary["new"], summary["unusable"]) == (9, 7)
    assert feed.provider.prompts == feed.billed() == ["good"]
    for name, (_, code) in refused.items():
        assert [result["errorCode"] for result in feed.gateway.results_for(name)] == [code]


def test_a_lone_surrogate_comes_back_unchanged_and_fails_only_a_prompt(feed):
    tasks = [offer("bad", prompt="\ud800"), offer("good", own={"titles": ["cut \ud83d", 1]})]
    _, results = run_page(feed, json.dumps({"tasks": tasks}).encode())
    assert results["bad"] == tasks[0] | {"status": "failed", "errorCode": "invalid_task"}
    assert results["good"]["own"] == tasks[1]["own"]
    assert feed.billed() == ["good"]


@pytest.mark.parametrize(
    ("written", "returned"),
    [
        (b"NaN", None),
        (b"-Infinity", None),
        (b"9" * 5000, None),
        (b"1e" + b"9" * 30, None),
        (b'"two\nlines"', "two\nlines"),
    ],
    ids=["nan", "infinity", "long integer", "huge exponent", "raw line break"],
)
def test_a_value_that_strict_json_forbids_spoils_no_task(feed, written, returned):
    _, results = run_page(feed, page_with("own", written))
    assert (feed.billed(), results["odd"]["own"]) == (["a", "b", "odd"], returned)


@pytest.mark.parametrize(
    "prompt", [b"NaN", '"café"'.encode("latin-1"), '"茶"'.encode()[:-2] + b'"']
)
def test_an_unreadable_prompt_fails_only_its_own_task(feed, prompt):
    _, results = run_page(feed, page_with("prompt", prompt))
    assert feed.provider.prompts == feed.billed() == ["a", "b"]
    assert results["odd"]["errorCode"] == "invalid_task"


@pytest.mark.parametrize("levels", [64, 500])
def test_a_task_nested_too_deeply_is_counted_and_left_out(feed, levels):
    summary, _ = run_page(feed, page_with("own", b"[" * levels + b"]" * levels))
    assert (summary["unusable"], summary["errors"], feed.billed()) == (1, {}, ["a", "b"])


def test_a_page_may_begin_with_a_byte_order_mark(feed):
    run_page(feed, json.dumps({"tasks": [offer("a")]}).encode("utf-8-sig"))
    assert feed.billed() == ["a"]


@pytest.mark.parametrize("bulk", ["x" * MAX_PAGE_BYTES, [0] * MAX_VALUES], ids=["bytes", "values"])
def test_a_page_too_large_to_read_halves_later_pages_until_the_file_is_added_again(feed, bulk):
    def last_limit():
        pulls = [each.url for each in feed.world.web.requests if each.method == "GET"]
        return int(parse_qs(urlsplit(pulls[-1]).query)["limit"][0])

    feed.add(protocol={"pull": {"page_size": 4}})
    tasks = [offer("huge", own=bulk), offer("a"), offer("b")]
    for next_limit in (2, 1, 1):  # the gateway offers them again as each lease ends
        feed.gateway.waiting.clear()
        assert f"limit of {next_limit}" in feed.pull(*tasks)["errors"]["acme"]
    feed.run()
    assert (feed.billed(), last_limit()) == (["a", "b"], 1)

    feed.add()
    feed.pull()
    assert last_limit() == 50


def test_a_page_with_far_more_tasks_than_we_asked_for_is_cut_short_and_reported(feed):
    tasks = [*[offer("a")] * (MAX_PAGE_TASKS - 1), offer("last"), *[{"taskId": 1}] * 99_000]
    summary, results = run_page(feed, json.dumps({"tasks": tasks}).encode())
    assert sorted(results) == feed.billed() == ["a", "last"]
    assert summary["errors"] == {
        "acme": "a page held 100,000 tasks; only its first 1,000 were read"
    }


def test_a_task_that_cannot_be_stored_holds_up_neither_its_page_nor_the_next(feed):
    def unreachable(_write):
        raise EndpointConnectionError(endpoint_url="https://dynamodb.example")

    feed.add(protocol={"pull": {"page_size": 2}})
    client = feed.world.deployment.role_clients("poller")("dynamodb")
    feed.world.clients["dynamodb"] = Faulty(client, "put_item", "unlucky", unreachable)
    summary = feed.pull(offer("unlucky"), offer("a"), offer("b"))
    del feed.world.clients["dynamodb"]
    feed.flow()
    assert (summary["new"], summary["repeated"], feed.billed()) == (2, 0, ["a", "b"])
    assert "could not be stored" in summary["errors"]["acme"]
