"""AWS clients, and the one place where their errors become ours."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from sekisho.core.dynamodb import DynamoDb
from sekisho.core.errors import Unavailable

Client: TypeAlias = Any  # botocore builds each client's methods at run time

# botocore's own timeouts are 60 s, longer than most of our functions live.
_CONFIG = Config(
    connect_timeout=2,
    read_timeout=10,
    retries={"mode": "standard"},
    max_pool_connections=64,
    tcp_keepalive=True,
    user_agent="sekisho",  # botocore would rebuild its long one twice a call
)
_SERVICE_CONFIG: dict[str, dict[str, Any]] = {
    # Otherwise a signed link is version 2, or names the global host, which redirects.
    "s3": {"signature_version": "s3v4", "s3": {"addressing_style": "virtual"}},
    # With `DynamoDb`'s own first attempt, that makes four.
    "dynamodb": {"retries": {"mode": "standard", "total_max_attempts": 3}},
}


class Clients:
    """One client per service, made on first use and shared between threads."""

    def __init__(
        self, session: botocore.session.Session | None = None, endpoint_url: str | None = None
    ) -> None:
        self.session = session or botocore.session.get_session()
        self._endpoint_url = endpoint_url
        self._made: dict[str, Client] = {}
        self._lock = threading.Lock()

    def __call__(self, service: str) -> Client:
        if service not in self._made:
            self._made[service] = self.custom(service)
        return self._made[service]

    def custom(self, service: str, **config: Any) -> Client:
        """A new client, with botocore `Config` values that replace the defaults."""
        config = _SERVICE_CONFIG.get(service, {}) | config
        with self._lock, aws_errors():  # a session is not thread-safe, though its clients are
            client = self.session.create_client(
                service, endpoint_url=self._endpoint_url, config=_CONFIG.merge(Config(**config))
            )
            if service == "dynamodb" and (credentials := self.session.get_credentials()):
                return DynamoDb(client, credentials)
        return client


class AwsError(Unavailable):
    """A failed call. `code` is the service's name for the error, or "" if it never answered."""

    def __init__(self, message: str, reply: dict[str, Any]) -> None:
        super().__init__(message)
        self.reply = reply
        self.code: str = reply.get("Error", {}).get("Code", "")


@contextmanager
def aws_errors() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        raise AwsError(str(error), dict(error.response)) from error
    except BotoCoreError as error:
        raise AwsError(str(error), {}) from error


def call(client: Client, operation: str, **request: Any) -> Any:
    """Make one call. Raises `AwsError`."""
    with aws_errors():
        return getattr(client, operation)(**request)


def paged(client: Client, operation: str, member: str, **request: Any) -> Iterator[Any]:
    """Every element of the list `member`, across all pages. Raises `AwsError`."""
    with aws_errors():
        for page in client.get_paginator(operation).paginate(**request):
            yield from page.get(member, [])
