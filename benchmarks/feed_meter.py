"""Counts a world's DynamoDB and SQS calls in the units that AWS charges for."""

import math
from collections import Counter

from sekisho.core.items import decode
from tests.support.world import World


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
        self._places: dict[tuple[str, str], tuple[str, str] | None] = {}
        world.clients["dynamodb"] = _Metered(world.deployment.stack.aws("dynamodb"), self)
        world.clients["sqs"] = _Metered(world.sqs, self)

    def count(self, operation: str, request: dict, reply: dict) -> None:
        match operation:
            case "put_item":
                self.units["write"] += _units(1, request["Item"]) + self._index_writes(request)
            case "update_item":
                self.units["write"] += 1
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
