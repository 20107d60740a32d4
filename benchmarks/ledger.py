"""Posting speed and cost, and how reports grow with the ledger."""

import itertools
import json
import math
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace

from aws_lambda_powertools.utilities.idempotency import (
    DynamoDBPersistenceLayer,
    IdempotencyConfig,
    idempotent_function,
)

from benchmarks.figures import Figure
from sekisho.core.ids import new_id
from sekisho.core.items import encode
from sekisho.ledger.posting import Ledger
from tests.support.api import Api
from tests.support.entries import crawl
from tests.support.queues import Message, sqs_event
from tests.support.world import Deployment, World, paused_stack

STORE_CALL_S = 0.005
MODELS = ("openai_gpt", "google_gemini", "perplexity", "anthropic_claude")


def measure() -> Iterator[Figure]:
    with paused_stack() as deployment:
        recipe = _recipe_per_s(World(deployment))
        yield Figure("per-event recipe: Powertools idempotency and a counter", recipe, "events/s")
        for name, keys, sites in (("one key on one site", 1, 1), ("10 keys on 50 sites", 10, 50)):
            per_s, units = _meter(World(deployment), keys, sites)
            yield Figure(f"meter, {name}", per_s, "events/s")
            yield Figure(f"meter against the recipe, {name}", per_s / recipe, "x", at_least=10)
            yield Figure(f"ledger write units a crawl, {name}", units, at_most=4.5)
    yield from _reports()


def _events(count: int, keys: int, sites: int) -> list[dict[str, object]]:
    """Keys and sites are drawn evenly, which gives the fewest events to a rollup."""
    dice = random.Random(1)
    payers = [(new_id("key"), dice.choice(MODELS)) for _ in range(keys)]
    payees = [new_id("site") for _ in range(sites)]
    return [
        {
            "event_type": "crawl_billed",
            "crawl_id": new_id("crw"),
            "timestamp": "2026-05-15T02:00:00Z",
            "api_key_id": key,
            "site_id": dice.choice(payees),
            "url_path": f"/articles/2026/05/a-headline-of-the-usual-length-{number}",
            "crawler_model": model,
            "crawler_type": "learning",
            "status_code": 200,
            "response_bytes": 45_231,
            "estimated_tokens": 11_307,
            "charge_type": "billable",
            "unit_price_jpy": 1.2,
            "request_id": new_id("req"),
        }
        for number, (key, model) in enumerate(dice.choices(payers, k=count))
    ]


@contextmanager
def _slowed(client) -> Iterator[list[dict]]:
    """Adds the store's delay to each call, and gives the requests that were made."""
    requests: list[dict] = []

    def delay(request, **_):
        requests.append(request.body)
        time.sleep(STORE_CALL_S)

    client.meta.events.register("before-send", delay)
    yield requests
    client.meta.events.unregister("before-send", delay)
    requests[:] = map(json.loads, requests)


def _recipe_per_s(world: World) -> float:
    runtime = world.runtime("meter", as_operator=True)
    client, table = runtime.aws("dynamodb"), runtime.settings.text("JOBS_TABLE")
    store = DynamoDBPersistenceLayer(table, key_attr="pk", sort_key_attr="sk", boto3_client=client)
    config = IdempotencyConfig(event_key_jmespath="crawl_id")
    config.register_lambda_context(SimpleNamespace(get_remaining_time_in_millis=lambda: 60_000))

    @idempotent_function(data_keyword_argument="event", persistence_store=store, config=config)
    def count(event):
        client.update_item(
            TableName=table,
            Key=encode({"pk": event["api_key_id"], "sk": event["site_id"]}),
            UpdateExpression="ADD crawls :one",
            ExpressionAttributeValues=encode({":one": 1}),
        )

    events = _events(200, 1, 1)
    with _slowed(client):
        began = time.perf_counter()
        for event in events:
            count(event=event)
        return len(events) / (time.perf_counter() - began)


def _meter(world: World, keys: int, sites: int) -> tuple[float, float]:
    """Events a second and write units an event, in batches of the mapping's own size."""
    ((_, batch_size, _),) = world.deployment.mappings("meter")
    events = _events(3 * batch_size, keys, sites)
    messages = [Message(str(n), json.dumps(event), 0, 1) for n, event in enumerate(events)]
    runtime = world.runtime("meter")
    world.cold_start("meter")
    with _slowed(runtime.aws("dynamodb")) as requests:
        began = time.perf_counter()
        for start in range(0, len(messages), batch_size):
            world.invoke("meter", sqs_event(messages[start : start + batch_size]))
        elapsed_s = time.perf_counter() - began
    return len(events) / elapsed_s, _write_units(requests) / len(events)


def _write_units(requests: list[dict]) -> int:
    """By DynamoDB's rules: a unit per started KB, doubled in a transaction, plus index writes.

    A line's item is under 1 KB with all 31 days filled in.
    """
    units, lines = sum("Item" in request for request in requests), set()
    for action in itertools.chain(*(request.get("TransactItems", []) for request in requests)):
        if "Put" in action:
            units += 3 * math.ceil(_size(action["Put"]["Item"]) / 1024)
        else:
            units += 2
            lines.add(str(action.get("Update", {}).get("Key")))
    return units + len(lines)


def _size(attributes: dict) -> int:
    size = 0
    for name, typed in attributes.items():
        ((kind, value),) = typed.items()
        size += len(name) + (3 + len(value) + _size(value) if kind == "M" else len(str(value)))
    return size


def _reports() -> Iterator[Figure]:
    """Two stacks take turns, so that a slow moment of the machine falls on both alike."""
    times_ms = defaultdict(list)
    with paused_stack() as small, paused_stack() as large:
        reports = {10_000: _reports_on(small, 10_000), 100_000: _reports_on(large, 100_000)}
        for _, name, size in itertools.product(range(60), ("usage", "revenue"), reports):
            times_ms[name, size].append(_ms(reports[size][name]))
    for name in ("usage", "revenue"):
        small_ms, large_ms = (statistics.median(times_ms[name, size]) for size in reports)
        yield Figure(f"{name} report at 100,000 entries", large_ms, "ms")
        growth = large_ms / small_ms
        yield Figure(f"{name} report, 100,000 entries against 10,000", growth, "x", at_most=1.25)


def _reports_on(deployment: Deployment, entries: int) -> dict[str, Callable[[], object]]:
    world = World(deployment)
    api = Api.in_world(world)
    site, key = api.site(), api.key()
    parties = {"payer": key["api_key_id"], "payee": site["site_id"]}
    Ledger(world.runtime("meter")).post(
        [
            crawl(n, f"2026-05-{n % 15 + 1:02d}T00:00:00Z", item=MODELS[n % 4], **parties)
            for n in range(entries)
        ]
    )
    return {
        "usage": lambda: api.get("/billing/usage", key["api_key"]),
        "revenue": lambda: api.get("/revenue/report", site["owner_token"]),
    }


def _ms(call) -> float:
    began = time.perf_counter()
    call()
    return (time.perf_counter() - began) * 1000
