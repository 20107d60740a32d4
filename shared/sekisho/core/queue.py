"""SQS: sending messages, and reading and answering the batches that Lambda delivers."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from sekisho.core import jsontext
from sekisho.core.aws import Client, call
from sekisho.core.batches import batched
from sekisho.core.errors import Unavailable

MAX_DELAY_S = 900
MAX_VISIBILITY_S = 12 * 3600
_MAX_BATCH = 10
_ATTEMPTS = 3


class Received(NamedTuple):
    id: str
    body: str
    receipt: str
    attributes: Mapping[str, str]


def received(event: Mapping[str, Any]) -> list[Received]:
    return [
        Received(record["messageId"], record["body"], record["receiptHandle"], record["attributes"])
        for record in event["Records"]
    ]


def redeliver(messages: Iterable[Received]) -> dict[str, Any]:
    """The handler's reply. Lambda deletes every message that it does not name."""
    return {"batchItemFailures": [{"itemIdentifier": message.id} for message in messages]}


class Queue:
    def __init__(self, client: Client, url: str) -> None:
        self.url = url
        self._client = client

    def send(self, bodies: Iterable[object], *, delay_s: float = 0, group: str = "") -> None:
        """Send each body, of at most 100 KB, as JSON. `group` is the tenant of a fair queue."""
        options: dict[str, Any] = {"MessageGroupId": group} if group else {}
        if delay_s > 0:
            options["DelaySeconds"] = min(math.ceil(delay_s), MAX_DELAY_S)
        for batch in batched(bodies, _MAX_BATCH):
            self._send_batch(
                [
                    {"Id": str(place), "MessageBody": _text(body), **options}
                    for place, body in enumerate(batch)
                ]
            )

    def receive(self, most: int, wait_s: int) -> list[Received]:
        """Take messages besides those that Lambda delivered. The caller must delete them."""
        reply = self._call(
            "receive_message",
            MaxNumberOfMessages=min(most, _MAX_BATCH),
            WaitTimeSeconds=wait_s,
            MessageSystemAttributeNames=["All"],
        )
        return [
            Received(each["MessageId"], each["Body"], each["ReceiptHandle"], each["Attributes"])
            for each in reply.get("Messages", [])
        ]

    def delete(self, messages: Iterable[Received]) -> None:
        """One that SQS fails to delete comes again, as any message may."""
        for batch in batched(messages, _MAX_BATCH):
            entries = [
                {"Id": str(place), "ReceiptHandle": each.receipt}
                for place, each in enumerate(batch)
            ]
            self._call("delete_message_batch", Entries=entries)

    def postpone(self, message: Received, seconds: float) -> None:
        """Hide a message for `seconds`. The handler must also ask for it to be redelivered."""
        self._call(
            "change_message_visibility",
            ReceiptHandle=message.receipt,
            VisibilityTimeout=min(math.ceil(seconds), MAX_VISIBILITY_S),
        )

    def depth(self) -> int:
        """Roughly how many messages are waiting, delayed or being worked on."""
        return self._count("", "Delayed", "NotVisible")

    def waiting(self) -> int:
        """Roughly how many messages could be received now."""
        return self._count("")

    def _count(self, *kinds: str) -> int:
        names = [f"ApproximateNumberOfMessages{kind}" for kind in kinds]
        counts = self._call("get_queue_attributes", AttributeNames=names)["Attributes"]
        return sum(int(counts[name]) for name in names)

    def _send_batch(self, entries: list[dict[str, Any]]) -> None:
        # A batch can fail in part under HTTP 200, which botocore does not retry.
        for _ in range(_ATTEMPTS):
            failures = self._call("send_message_batch", Entries=entries).get("Failed", [])
            codes = {failure["Id"]: failure["Code"] for failure in failures}
            if not (entries := [entry for entry in entries if entry["Id"] in codes]):
                return
        raise Unavailable(f"SQS refused {len(entries)} messages: {', '.join(set(codes.values()))}")

    def _call(self, operation: str, **request: Any) -> Any:
        return call(self._client, operation, QueueUrl=self.url, **request)


def _text(body: object) -> str:
    # SQS refuses these two characters, which JSON may carry unescaped.
    return jsontext.dumps(body).decode().replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")
