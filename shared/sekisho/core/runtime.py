"""Everything a function takes from the outside world, in one value that tests can replace."""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from sekisho.core.aws import Clients
from sekisho.core.bucket import Bucket
from sekisho.core.calendar import Calendar
from sekisho.core.clock import Clock
from sekisho.core.errors import Unavailable
from sekisho.core.network import guarded_pool
from sekisho.core.outbound import Outbound
from sekisho.core.queue import Queue
from sekisho.core.settings import Settings
from sekisho.core.table import Table
from sekisho.core.telemetry import Telemetry
from sekisho.core.vault import Vault


@dataclass(frozen=True)
class Runtime:
    settings: Settings
    aws: Clients
    http: Outbound
    telemetry: Telemetry
    clock: Clock = field(default_factory=Clock)
    threads: Callable[[int], Executor] = ThreadPoolExecutor

    @classmethod
    def real(
        cls, variables: Mapping[str, str] = os.environ, aws: Clients | None = None
    ) -> "Runtime":
        settings = Settings(variables)
        return cls(
            settings,
            aws or Clients(),
            Outbound(guarded_pool(allow_loopback=settings.flag("ALLOW_LOOPBACK"))),
            Telemetry(settings.text("STACK_NAME")),
        )

    def table(self, setting: str) -> Table:
        return Table(self.aws("dynamodb"), self.settings.text(setting), self.clock)

    def queue(self, setting: str) -> Queue:
        return Queue(self.aws("sqs"), self.settings.text(setting))

    def bucket(self, setting: str) -> Bucket:
        return Bucket(self.aws("s3"), self.settings.text(setting))

    @cached_property
    def vault(self) -> Vault:
        return Vault(self.aws("ssm"), f"/sekisho/{self.settings.text('STACK_NAME')}", self.clock)

    @cached_property
    def calendar(self) -> Calendar:
        name = self.settings.text("BILLING_TIME_ZONE")
        try:
            return Calendar(ZoneInfo(name))
        except (ZoneInfoNotFoundError, IsADirectoryError):  # America/Argentina is a folder
            raise Unavailable(f"BillingTimeZone {name} is not a zone such as Asia/Tokyo") from None
