"""SQS on the fake clock: the emulator's delays and visibility timeouts run on real time."""

import itertools
from collections import defaultdict
from dataclasses import dataclass


@dataclass
class Message:
    id: str
    body: str
    visible_at: float
    receive_count: int = 0


class FakeSqs:
    """The calls that `sekisho.core.queue` makes, with SQS's limits."""

    def __init__(self, clock):
        self.clock = clock
        self.messages = defaultdict(dict)
        self._ids = itertools.count(1)

    def add(self, url, body, delay_s=0):
        message = Message(f"message-{next(self._ids)}", body, self.clock.time() + delay_s)
        self.messages[url][message.id] = message

    def visible(self, url):
        now = self.clock.time()
        return (each for each in list(self.messages[url].values()) if each.visible_at <= now)

    def send_message_batch(self, QueueUrl, Entries):
        assert 1 <= len(Entries) <= 10
        assert sum(len(entry["MessageBody"].encode()) for entry in Entries) <= 2**20
        for entry in Entries:
            assert 0 <= entry.get("DelaySeconds", 0) <= 900
            self.add(QueueUrl, entry["MessageBody"], entry.get("DelaySeconds", 0))
        return {"Successful": [{"Id": entry["Id"]} for entry in Entries]}

    def receive_message(self, QueueUrl, MaxNumberOfMessages, WaitTimeSeconds, **_):
        assert 1 <= MaxNumberOfMessages <= 10
        assert 0 <= WaitTimeSeconds <= 20
        taken = list(itertools.islice(self.visible(QueueUrl), MaxNumberOfMessages))
        for message in taken:
            message.receive_count += 1
            message.visible_at = self.clock.time() + 5400
        return {
            "Messages": [
                {
                    "MessageId": message.id,
                    "ReceiptHandle": message.id,
                    "Body": message.body,
                    "Attributes": {"ApproximateReceiveCount": str(message.receive_count)},
                }
                for message in taken
            ]
        }

    def delete_message_batch(self, QueueUrl, Entries):
        assert 1 <= len(Entries) <= 10
        for entry in Entries:
            self.messages[QueueUrl].pop(entry["ReceiptHandle"], None)
        return {"Successful": [{"Id": entry["Id"]} for entry in Entries]}

    def change_message_visibility(self, QueueUrl, ReceiptHandle, VisibilityTimeout):
        assert 0 <= VisibilityTimeout <= 43_200
        if message := self.messages[QueueUrl].get(ReceiptHandle):
            message.visible_at = self.clock.time() + VisibilityTimeout

    def get_queue_attributes(self, QueueUrl, AttributeNames):
        waiting = sum(1 for _ in self.visible(QueueUrl))
        return {
            "Attributes": {
                "ApproximateNumberOfMessages": str(waiting),
                "ApproximateNumberOfMessagesNotVisible": str(
                    len(self.messages[QueueUrl]) - waiting
                ),
                "ApproximateNumberOfMessagesDelayed": "0",
            }
        }


def sqs_event(messages):
    return {
        "Records": [
            {
                "messageId": message.id,
                "receiptHandle": message.id,
                "body": message.body,
                "attributes": {"ApproximateReceiveCount": str(message.receive_count)},
                "eventSource": "aws:sqs",
            }
            for message in messages
        ]
    }
