"""One DynamoDB table. Reads of the table are strongly consistent; reads of an index can lag."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sekisho.core.aws import AwsError, Client, call
from sekisho.core.batches import batched
from sekisho.core.clock import Clock
from sekisho.core.errors import Unavailable
from sekisho.core.items import Item, Key, decode, encode
from sekisho.core.writes import Delete, Put, Update, Write

MAX_TRANSACTION_WRITES = 100
_MAX_BATCH_READS = 100
_ATTEMPTS = 10
_RETRYABLE_REASONS = {
    "None",  # DynamoDB's word for a write that was not the cause
    "TransactionConflict",
    "ThrottlingError",
    "ProvisionedThroughputExceeded",
}


class Written(NamedTuple):
    """`item` is the item after an update that was done, or the one that refused a condition."""

    done: bool
    item: Item | None


class Table:
    def __init__(self, client: Client, name: str, clock: Clock) -> None:
        self.name = name
        self._client = client
        self._clock = clock

    def get(self, key: Key) -> Item | None:
        reply = self._call("get_item", Key=encode(key._asdict()), ConsistentRead=True)
        return _item(reply, "Item")

    def get_many(self, keys: Iterable[Key]) -> Iterator[Item]:
        """The items that exist, in no particular order."""
        for batch in batched(dict.fromkeys(keys), _MAX_BATCH_READS):
            wanted = {"Keys": [encode(key._asdict()) for key in batch], "ConsistentRead": True}
            for _ in self._attempts():
                reply = call(self._client, "batch_get_item", RequestItems={self.name: wanted})
                yield from map(decode, reply["Responses"].get(self.name, []))
                if not (unread := reply.get("UnprocessedKeys")):
                    break
                wanted["Keys"] = unread[self.name]["Keys"]
            else:
                raise self._contended()

    def query(
        self,
        pk: str,
        *,
        prefix: str = "",
        between: tuple[str, str] | None = None,
        index: str | None = None,
        descending: bool = False,
        page_size: int | None = None,
        only: Sequence[str] = (),
    ) -> Iterator[Item]:
        """Items in sort-key order, fetched page by page as they are consumed.

        `only` names the attributes to fetch, with a dot before a nested one.
        """
        stem = f"{index}_" if index else ""
        condition, values = f"{stem}pk = :pk", {":pk": pk}
        if between:
            condition += f" AND {stem}sk BETWEEN :low AND :high"
            values |= {":low": between[0], ":high": between[1]}
        elif prefix:
            condition += f" AND begins_with({stem}sk, :prefix)"
            values[":prefix"] = prefix
        return self._pages(
            "query",
            KeyConditionExpression=condition,
            ExpressionAttributeValues=encode(values),
            ScanIndexForward=not descending,
            **({"IndexName": index} if index else {"ConsistentRead": True}),
            **({"Limit": page_size} if page_size else {}),
            **(_projection(only) if only else {}),
        )

    def scan(self) -> Iterator[Item]:
        """Every item. For audits, never for a scheduled job."""
        return self._pages("scan", ConsistentRead=True)

    def write(self, write: Put | Update | Delete) -> Written:
        """A failed condition is a result, not an error.

        botocore resends a call whose reply was lost, so a condition can be refused by the caller's
        own first write. Store a token with the write and look for it in the returned item.
        """
        operation = f"{type(write).__name__.lower()}_item"
        request = write.request()
        if isinstance(write, Update):
            request["ReturnValues"] = "ALL_NEW"
        for _ in self._attempts():
            try:
                return Written(True, _item(self._call(operation, **request), "Attributes"))
            except AwsError as error:
                if error.code == "ConditionalCheckFailedException":
                    return Written(False, _item(error.reply, "Item"))
                if error.code != "TransactionConflictException":
                    raise
        raise self._contended()

    def transact(self, writes: Sequence[Write | tuple["Table", Write]]) -> dict[int, Item | None]:
        """Do all the writes or none; a pair names another table.

        Returns the refusals: the place of each failed condition, with the item that it met.
        """
        actions = []
        for each in writes:
            table, write = each if isinstance(each, tuple) else (self, each)
            actions.append({type(write).__name__: {"TableName": table.name, **write.request()}})
        for _ in self._attempts():
            try:
                call(self._client, "transact_write_items", TransactItems=actions)
                return {}
            except AwsError as error:
                reasons = error.reply.get("CancellationReasons", [])
                if refusals := _refusals(reasons):
                    return refusals
                if not reasons or {reason["Code"] for reason in reasons} - _RETRYABLE_REASONS:
                    raise
        raise self._contended()

    def _attempts(self) -> Iterator[int]:
        """Paces what botocore does not retry: conflicts with a transaction, and unread keys."""
        for attempt in range(_ATTEMPTS):
            yield attempt
            self._clock.sleep(self._clock.backoff(attempt, first_s=0.02, longest_s=1))

    def _contended(self) -> Unavailable:
        return Unavailable(f"table {self.name} was still contended after {_ATTEMPTS} attempts")

    def _pages(self, operation: str, **request: Any) -> Iterator[Item]:
        while True:
            reply = self._call(operation, **request)
            yield from map(decode, reply["Items"])
            if "LastEvaluatedKey" not in reply:
                return
            request["ExclusiveStartKey"] = reply["LastEvaluatedKey"]

    def _call(self, operation: str, **request: Any) -> Any:
        return call(self._client, operation, TableName=self.name, **request)


def _projection(paths: Sequence[str]) -> dict[str, Any]:
    """Every name goes by an alias, since DynamoDB reserves hundreds of words."""
    return {
        "ProjectionExpression": ", ".join("#" + path.replace(".", ".#") for path in paths),
        "ExpressionAttributeNames": {
            f"#{name}": name for path in paths for name in path.split(".")
        },
    }


def _refusals(reasons: list[dict[str, Any]]) -> dict[int, Item | None]:
    return {
        place: _item(reason, "Item")
        for place, reason in enumerate(reasons)
        if reason["Code"] == "ConditionalCheckFailed"
    }


def _item(reply: dict[str, Any], member: str) -> Item | None:
    return decode(reply[member]) if reply.get(member) else None
