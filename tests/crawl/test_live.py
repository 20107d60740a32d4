"""The deployed stack, over real sockets and with real concurrency."""

import itertools
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from sekisho.core import jsontext
from sekisho.core.ids import new_id
from sekisho.core.messages import Reply
from sekisho.ledger.books import Books
from sekisho.sandbox.serving import serve
from tests.support.crawl import add_key, add_site
from tests.support.queues import Message, sqs_event
from tests.support.waiting import eventually

UNLIMITED = {"key_rps": 10_000, "ip_rpm": 1_000_000}
_sites = itertools.count()


@pytest.fixture(scope="module")
def operator(sandbox):
    return sandbox.stack.runtime("proxy")


@pytest.fixture
def crawl(sandbox, operator):
    """Fetches from a new site, on which `/slow-404` fails late and `/big` is 100 MB."""

    def origin(request):
        if request.target == "/big":
            return Reply(200, {"Content-Type": "video/mp4"}, bytes(range(250)) * 400_000)
        if request.target == "/slow-404":
            time.sleep(0.5)
            return Reply(404, {}, b"missing")
        return Reply(200, {}, b"a page")

    domain = f"live{next(_sites)}.example"
    with serve(origin) as url, httpx.Client(base_url=sandbox.edge_url, timeout=60) as client:
        add_site(operator, domain, url)
        yield lambda secret, path="/a", headers=(): client.get(
            path, headers={"Host": domain, "X-HackII-API-Key": secret, **dict(headers)}
        )


def totals(operator, payer):
    lines = Books(operator).in_month(operator.calendar.month(operator.clock.now()), payer=payer)
    return sum(line.quantity for line in lines), sum(line.amount_micro_yen for line in lines)


def at_once(work, arguments):
    with ThreadPoolExecutor(6) as threads:
        return list(threads.map(work, arguments))


def test_the_free_tier_is_exact_while_failing_crawls_hold_its_last_places(operator, crawl):
    key, secret = add_key(operator, free_tier_limit=5, **UNLIMITED)

    replies = at_once(lambda path: crawl(secret, path), ["/slow-404"] * 4 + ["/a"] * 8)

    charges = Counter(reply.headers["x-hackii-charge-status"] for reply in replies)
    assert charges == {"none": 4, "free": 5, "billable": 3}
    eventually(lambda: totals(operator, key.id) == (8, 3_600_000))


def test_concurrent_crawls_stop_exactly_at_the_cap(operator, crawl):
    key, secret = add_key(operator, free_tier_limit=0, monthly_cap_micro_yen=6_000_000, **UNLIMITED)

    replies = at_once(lambda path: crawl(secret, path), ["/slow-404"] * 2 + ["/a"] * 12)

    assert Counter(reply.status_code for reply in replies[2:]) == {200: 5, 402: 7}
    eventually(lambda: totals(operator, key.id) == (5, 6_000_000))


def test_concurrent_repeats_of_a_request_id_use_one_free_crawl(operator, crawl):
    key, secret = add_key(operator, free_tier_limit=2, **UNLIMITED)

    replies = at_once(lambda _: crawl(secret, headers={"X-Request-Id": "r"}), range(18))

    assert len({reply.headers["x-hackii-crawl-id"] for reply in replies}) == 1
    after = [crawl(secret).headers["x-hackii-charge-status"] for _ in range(2)]
    assert after == ["free", "billable"]
    eventually(lambda: totals(operator, key.id) == (3, 1_200_000))


def test_a_100_mb_body_comes_through_a_link_and_is_charged_once(operator, crawl):
    key, secret = add_key(operator, free_tier_limit=0, **UNLIMITED)

    reply = crawl(secret, "/big")
    linked = httpx.get(reply.headers["location"], timeout=60)

    assert (reply.status_code, reply.headers["x-hackii-charge-status"]) == (303, "billable")
    assert linked.headers["content-type"] == "video/mp4"
    assert linked.content == bytes(range(250)) * 400_000
    eventually(lambda: totals(operator, key.id) == (1, 1_200_000))


def test_1000_events_each_delivered_three_times_give_exact_totals(sandbox, operator, sekisho):
    payer, queue = new_id("key"), operator.queue("BILLING_QUEUE")
    events = [
        {
            "event_type": "crawl_billed",
            "crawl_id": new_id("crw"),
            "timestamp": operator.clock.now(),
            "api_key_id": payer,
            "site_id": f"site_{number % 3}",
            "url_path": f"/articles/{number}",
            "crawler_model": "openai_gpt",
            "crawler_type": "learning",
            "status_code": 200,
            "response_bytes": 400,
            "estimated_tokens": 100,
            "charge_type": "billable" if number % 10 else "free",
            "unit_price_jpy": 1.2,
            "request_id": None,
        }
        for number in range(1000)
    ]

    def consume(seed):
        shuffled = random.Random(seed).sample(events, len(events))
        for start in range(0, len(events), 250):
            batch = shuffled[start : start + 250]
            messages = [Message(e["crawl_id"], jsontext.dumps(e).decode(), 0, 1) for e in batch]
            assert sandbox.stack.invoke("meter", sqs_event(messages)) == {"batchItemFailures": []}

    # One copy goes through the queue, while two more consumers are handed theirs directly.
    at_once(lambda seed: consume(seed) if seed else queue.send(events), range(3))

    eventually(lambda: not queue.depth())
    assert totals(operator, payer) == (1000, 900 * 1_200_000)
    sekisho("audit", on=sandbox)


def test_reconcile_reads_the_proxys_real_log(sandbox, operator, crawl, sekisho):
    key, secret = add_key(operator, free_tier_limit=0, **UNLIMITED)
    queue_name = operator.queue("BILLING_QUEUE").url.rpartition("/")[2]
    aws = sandbox.stack.aws
    mappings = aws("lambda").list_event_source_mappings()["EventSourceMappings"]
    (mapping,) = (each["UUID"] for each in mappings if each["EventSourceArn"].endswith(queue_name))

    aws("lambda").update_event_source_mapping(UUID=mapping, Enabled=False)
    try:
        crawl(secret)
        assert totals(operator, key.id) == (0, 0)
        sekisho("run", "reconcile", on=sandbox)
        assert totals(operator, key.id) == (1, 1_200_000)
    finally:
        aws("lambda").update_event_source_mapping(UUID=mapping, Enabled=True)

    eventually(lambda: not operator.queue("BILLING_QUEUE").depth())
    assert totals(operator, key.id) == (1, 1_200_000)
