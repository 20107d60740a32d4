"""What a tool is, what it is given and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from sekisho.core.clock import Deadline
from sekisho.core.errors import NotFound
from sekisho.insights.grants import Tenant
from sekisho.insights.scopes import Scope, Source
from sekisho.insights.sources.connections import Connections
from sekisho.insights.sources.exchange import Exchange, Failure, Json
from sekisho.insights.stories.archive import Archive
from sekisho.insights.tools.arguments import Arguments

Given = TypeVar("Given", bound=Arguments)


@dataclass(frozen=True)
class Call:
    """`place` is where the last page stopped, if any did. `room` is the bytes left for values."""

    tenant: Tenant
    sources: Connections
    archive: Callable[[], Archive]
    deadline: Deadline
    place: Json = field(default_factory=dict)
    room: int = 0


@dataclass(frozen=True)
class Page:
    content: Json
    next_place: Json | None = None
    failed: bool = False

    @classmethod
    def of(
        cls, exchanges: Sequence[Exchange], next_place: Json | None = None, /, **heading: Any
    ) -> "Page":
        """It counts as failed only if no exchange brought values."""
        results = [exchange.shown() for exchange in exchanges]
        failed = all(exchange.failure for exchange in exchanges)
        return cls({**heading, "results": results}, next_place, failed)


@dataclass(frozen=True)
class Tool(Generic[Given]):
    """`run` is reached only if the tenant may see the account that the arguments name."""

    name: str
    title: str
    description: str
    arguments: type[Given]
    source: Source | None
    run: Callable[[Call, Given], Page]

    @property
    def account_argument(self) -> str:
        return "property_id" if self.source is Source.GA4 else "account_id"


class NotGranted(NotFound):
    """Says the same whether the thing is another tenant's or does not exist."""

    def __init__(
        self, what: Scope | str, advice: str = "list_accounts shows what it may see."
    ) -> None:
        super().__init__(f"{what} is not among what this URL may see")
        self.advice = advice


def time_zone(profile: Json | Failure, member: str) -> Json:
    """An account's time zone, or why it is unknown. The values do not depend on it."""
    if isinstance(profile, Failure):
        note = f"Days are in the account's own time zone, which is unknown ({profile.kind})."
        return {"time_zone": None, "time_zone_note": note}
    return {"time_zone": profile.get(member)}
