"""A world's calls in the units that AWS charges for, and their list prices (us-east-1, arm64)."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from sekisho.core import jsontext
from sekisho.core.items import decode
from sekisho.core.runtime import Runtime
from tests.support.world import World, paused_stack

# Assumed, since only AWS could show them.
LOG_BYTES_AN_INVOCATION = 400  # Lambda's own START, END and REPORT lines
IDLE_POLLS_A_MINUTE = 15  # for each mapping: five pollers, each waiting 20 s

USD_PER_MILLION = {"write": 0.625, "read": 0.125, "sqs": 0.4, "invocation": 0.2}
USD_PER_MILLION_FAIR_SQS = 0.5
USD_PER_GB_SECOND = 0.0000133334
USD_PER_LOG_GB = 0.5 + 0.03  # taken in, and kept for a month
USD_PER_GB_MONTH = 0.25
USD_PER_LEDGER_GB_MONTH = USD_PER_GB_MONTH + 0.2  # with point-in-time recovery
ITEM_OVERHEAD_BYTES = 100


@contextmanager
def idle_world() -> Iterator[World]:
    """A new stack whose triggers are off."""
    with paused_stack() as deployment:
        yield World(deployment)


def calls_usd(units: Mapping[str, float], *, fair_queues: bool) -> float:
    prices = USD_PER_MILLION | ({"sqs": USD_PER_MILLION_FAIR_SQS} if fair_queues else {})
    return sum(units.get(kind, 0) * usd / 1e6 for kind, usd in prices.items())


def logs_usd(units: Mapping[str, float]) -> float:
    return units["log_bytes"] / 1e9 * USD_PER_LOG_GB


def lambda_usd(world: World, seconds: Mapping[str, float]) -> float:
    """`seconds` is the running time of each function."""
    megabytes = {name: world.deployment.configuration(name)["MemorySize"] for name in seconds}
    return sum(seconds[name] * megabytes[name] / 1024 for name in seconds) * USD_PER_GB_SECOND


def stored_gb(runtime: Runtime, table: str) -> float:
    return sum(item_bytes(each) + ITEM_OVERHEAD_BYTES for each in runtime.table(table).scan()) / 1e9


def item_bytes(value: object) -> int:
    """By DynamoDB's rules, rounded up."""
    match value:
        case dict():
            return 3 + sum(len(name) + item_bytes(each) + 1 for name, each in value.items())
        case list():
            return 3 + sum(item_bytes(each) + 1 for each in value)
        case str():
            return len(value.encode())
        case bytes():
            return len(value)
    return len(str(value)) // 2 + 2


class Meter:
    """A unit for each KB written or 4 KB read: twice that in a transaction, half from an index."""

    def __init__(self, world: World) -> None:
        self.units = Counter[str]()
        self._lines = world.telemetry.lines
        self._places: dict[tuple[str, str], tuple[str, str] | None] = {}
        world.clients["dynamodb"] = _Metered(world.deployment.stack.aws("dynamodb"), self)
        world.clients["sqs"] = _Metered(world.sqs, self)

    def take(self, *, invocations: int) -> Counter[str]:
        """What has been used since the last reading."""
        log_bytes = len(jsontext.dumps(self._lines)) + invocations * LOG_BYTES_AN_INVOCATION
        units = self.units + Counter(invocation=invocations, log_bytes=log_bytes)
        self.units.clear()
        self._lines.clear()
        return units

    def count(self, operation: str, request: dict, reply: dict) -> None:
        match operation:
            case "put_item":
                self.units["write"] += _units(1, request["Item"]) + self._index_writes(request)
            case "update_item" | "delete_item":
                self.units["write"] += _units(1, reply.get("Attributes", {}))
            case "transact_write_items":
                for action in request["TransactItems"]:
                    # An entry is also copied to the ledger's index.
                    put = action.get("Put")
                    self.units["write"] += 3 * _units(1, put["Item"]) if put else 2
            case "get_item":
                self.units["read"] += _units(4, reply.get("Item", {}))
            case "query" | "scan":
                share = 0.5 if "IndexName" in request else 1
                self.units["read"] += share * _units(4, *reply.get("Items", []))
            case "batch_get_item":
                (wanted,) = request["RequestItems"].values()
                (found,) = reply["Responses"].values()
                self.units["read"] += len(wanted["Keys"]) + sum(_units(4, i) - 1 for i in found)
            case _:
                self.units["sqs"] += 1

    def _index_writes(self, request: dict) -> int:
        item = decode(request["Item"])
        place = (item["phase_pk"], item["phase_sk"]) if "phase_pk" in item else None
        earlier = self._places.get((item["pk"], item["sk"]))
        self._places[item["pk"], item["sk"]] = place
        return 0 if place == earlier else bool(place) + bool(earlier)


class _Metered:
    def __init__(self, client: object, meter: Meter) -> None:
        self._client, self._meter = client, meter

    def __getattr__(self, operation: str):
        def call(**request):
            reply = {}
            try:
                reply = getattr(self._client, operation)(**request)
                return reply
            finally:  # a refused write is charged too
                self._meter.count(operation, request, reply)

        return call


def _units(kilobytes: int, *items: dict) -> int:
    return max(math.ceil(sum(item_bytes(decode(each)) for each in items) / 1024 / kilobytes), 1)
