"""The short way to DynamoDB, against botocore's own client and a server that misbehaves."""

import zlib
from datetime import datetime

import botocore.auth
import pytest

from sekisho.core.aws import AwsError
from sekisho.core.clock import Clock
from sekisho.core.items import Key
from sekisho.core.messages import Reply
from sekisho.core.stack import local_clients
from sekisho.core.table import Table
from sekisho.core.writes import ABSENT, Put
from sekisho.sandbox.serving import HangUp, serve

WRITE = Put(Key("a"), {"blob": b"\xff\x00", "text": "関所"}, when=ABSENT)


def error(status, code):
    return Reply.of_json(status, {"__type": f"com.amazonaws.dynamodb.v20120810#{code}"})


class Server:
    """Gives each of `replies` in turn, None being a hang-up, and then succeeds."""

    def __init__(self):
        self.replies, self.requests = [], []

    def __call__(self, request):
        self.requests.append(request)
        if not (reply := self.replies.pop(0) if self.replies else Reply.of_json(200, {})):
            raise HangUp
        return reply


@pytest.fixture
def server():
    server = Server()
    with serve(server) as url:
        server.aws = local_clients(url, token="session-token")
        server.table = Table(server.aws("dynamodb"), "table", Clock())
        yield server


def test_a_request_is_signed_as_botocore_signs_it(server, monkeypatch):
    monkeypatch.setattr(botocore.auth, "get_current_datetime", lambda: datetime.max)  # noqa: DTZ901
    monkeypatch.setattr("msgspec.json.encode", lambda _: b'{"TableName": "table"}')
    url = server.aws("dynamodb").meta.endpoint_url

    server.aws("dynamodb").scan(TableName="table")
    server.aws.session.create_client("dynamodb", endpoint_url=url).scan(TableName="table")

    ours, theirs = server.requests
    for name in ("Authorization", "X-Amz-Security-Token", "X-Amz-Target", "Content-Type"):
        assert ours.header(name) == theirs.header(name) != ""


@pytest.mark.parametrize(
    "fault",
    [
        None,
        error(400, "ProvisionedThroughputExceededException"),
        error(400, "TransactionInProgressException"),
        error(500, "InternalServerError"),
        Reply(503, [], b"<html>\xff"),
    ],
)
def test_a_transaction_is_sent_again_unchanged_and_under_the_same_token(server, fault):
    server.replies = [fault]

    assert server.table.transact([WRITE]) == {}

    first, second = (request.json() for request in server.requests)
    assert first == second and first["ClientRequestToken"]


def test_each_transaction_has_a_token_of_its_own(server):
    server.table.transact([WRITE])
    server.table.transact([WRITE])

    assert len({request.json()["ClientRequestToken"] for request in server.requests}) == 2


def test_a_failed_condition_is_not_asked_again(server):
    server.replies = [error(400, "ConditionalCheckFailedException")]

    assert not server.table.write(WRITE).done
    assert len(server.requests) == 1


def test_a_conflict_is_asked_again_only_after_a_pause(server, monkeypatch):
    server.replies = [error(400, "TransactionConflictException")]
    sent_before_pause = []
    monkeypatch.setattr(Clock, "sleep", lambda *_: sent_before_pause.append(len(server.requests)))

    assert server.table.write(WRITE).done
    assert sent_before_pause == [1]


def test_a_reply_that_fails_its_checksum_is_not_believed(server):
    body = b'{"Item": {"yen": {"N": "100"}}}'
    headers = [("x-amz-crc32", str(zlib.crc32(body)))]
    sound, damaged = Reply(200, headers, body), Reply(200, headers, body.replace(b"1", b"9"))
    server.replies = [sound, damaged, sound]

    assert server.table.get(Key("a")) == server.table.get(Key("a")) == {"yen": 100}
    assert len(server.requests) == 3


def test_a_lasting_fault_is_named_after_four_attempts(server):
    server.replies = [error(500, "InternalServerError")] * 9

    with pytest.raises(AwsError, match="InternalServerError"):
        server.table.get(Key("a"))
    assert len(server.requests) == 4
