"""What a million tasks cost on AWS: counted calls at list prices (us-east-1, arm64).

The real handlers run in this process, in rounds of two tasks, which is what a second brings at the
default bound with a 20 s provider. Lambda time is not measured but worked out: the two executors,
the poller and one courier are taken never to stop.
"""

import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.figures import Figure
from sekisho.core import jsontext
from sekisho.core.items import decode
from sekisho.sandbox.running import sandbox
from tests.support.feed import Feed, offer
from tests.support.world import Deployment, World

TASKS = 100
PROVIDER_S = 20
EXECUTORS = 2
TASKS_AT_ONCE = 16
ANSWER_BYTES = 3000
USD_PER_MILLION = {"write": 0.625, "read": 0.125, "sqs": 0.5, "invocation": 0.2}  # SQS as fair
USD_PER_GB_SECOND = 0.0000133334


def measure() -> Iterator[Figure]:
    with (
        TemporaryDirectory() as folder,
        sandbox(Path(folder), {"Triggers": "DISABLED"}) as running,
    ):
        world = World(Deployment(running))
        feed = Feed(world)
        feed.add()
        units = _run(feed)
        running_gb = sum(
            count * world.deployment.configuration(function)["MemorySize"] / 1024
            for function, count in {"executor": EXECUTORS, "poller": 1, "courier": 1}.items()
        )
    for kind in USD_PER_MILLION:
        yield Figure(f"feed: {kind} units a task", units[kind] / TASKS)
    calls_usd = sum(units[kind] / TASKS * usd for kind, usd in USD_PER_MILLION.items())
    seconds_a_task = PROVIDER_S / (EXECUTORS * TASKS_AT_ONCE)
    lambda_usd = 1e6 * seconds_a_task * running_gb * USD_PER_GB_SECOND
    yield Figure("feed: a million tasks' calls", calls_usd, "USD")
    yield Figure("feed: a million tasks' Lambda time", lambda_usd, "USD")
    yield Figure("feed: a million tasks, 20 s provider", calls_usd + lambda_usd, "USD", at_most=30)


def _run(feed: Feed) -> Counter[str]:
    world, meter = feed.world, _Meter()
    world.clients["dynamodb"] = _Metered(world.deployment.stack.aws("dynamodb"), meter)
    world.clients["sqs"] = _Metered(world.sqs, meter)
    for number in range(0, TASKS, 2):
        names = [f"task-{number + step:08d}" for step in range(2)]
        feed.provider.answers |= dict.fromkeys(names, "a" * ANSWER_BYTES)
        feed.run(*map(offer, names))
        meter.units.update(
            invocation=1, sqs=2
        )  # the courier's, and its mapping's receive and delete
    units = meter.units.copy()
    if len(feed.billed()) != TASKS:
        raise RuntimeError("not every task was billed")
    return units


class _Metered:
    def __init__(self, client: object, meter: "_Meter") -> None:
        self._client, self._meter = client, meter

    def __getattr__(self, operation: str):
        def call(**request):
            self._meter.count(operation, request)
            return getattr(self._client, operation)(**request)

        return call


class _Meter:
    """DynamoDB's rules: a unit for each KB written or 4 KB read, twice that in a transaction."""

    def __init__(self) -> None:
        self.units = Counter[str]()
        self._places: dict[tuple[str, str], tuple[str, str] | None] = {}

    def count(self, operation: str, request: dict) -> None:
        match operation:
            case "put_item":
                self.units["write"] += _kilobytes(request) + self._index_writes(request)
            case "update_item":
                self.units["write"] += 1
            case "transact_write_items":
                for action in request["TransactItems"]:
                    # An entry is also copied to the ledger's index.
                    self.units["write"] += 3 * _kilobytes(action["Put"]) if "Put" in action else 2
            case "get_item" | "query":
                self.units["read"] += 1
            case "batch_get_item":
                self.units["read"] += sum(len(t["Keys"]) for t in request["RequestItems"].values())
            case _:
                self.units["sqs"] += 1

    def _index_writes(self, request: dict) -> int:
        item = decode(request["Item"])
        place = (item["phase_pk"], item["phase_sk"]) if "phase_pk" in item else None
        earlier = self._places.get((item["pk"], item["sk"]))
        self._places[item["pk"], item["sk"]] = place
        return 0 if place == earlier else bool(place) + bool(earlier)


def _kilobytes(put: dict) -> int:
    return math.ceil(len(jsontext.dumps(decode(put["Item"]))) / 1024)
