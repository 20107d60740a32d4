"""What a tenant may see, worked out from its grants and revocations."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from sekisho.insights.scopes import EVERY, Scope, Source, parse_scope


class Entry(msgspec.Struct):
    change: Literal["grant", "revoke"]
    scopes: list[str]
    at: str


@dataclass(frozen=True)
class Access:
    """`verdicts` says, of each scope that an entry has named, whether it is now allowed."""

    verdicts: Mapping[Scope, bool] = field(default_factory=dict)

    def allows(self, scope: Scope) -> bool:
        return self.verdicts.get(scope, self.verdicts.get(Scope(scope.source, EVERY), False))

    def named(self, source: Source) -> list[str]:
        """The accounts that were granted one by one."""
        return sorted(
            scope.account
            for scope, allowed in self.verdicts.items()
            if allowed and scope.source is source and scope.account != EVERY
        )

    def sees_all(self, source: Source) -> bool:
        excepted = any(scope.source is source for scope in self.exceptions())
        return self.allows(Scope(source, EVERY)) and not excepted

    def exceptions(self) -> list[Scope]:
        """The accounts that were revoked from under a `SOURCE:*`."""
        return sorted(
            scope
            for scope, allowed in self.verdicts.items()
            if not allowed and self.allows(Scope(scope.source, EVERY))
        )

    def granted(self) -> list[Scope]:
        return sorted(scope for scope, allowed in self.verdicts.items() if allowed)


def fold(entries: Iterable[Entry]) -> Access:
    """For each account the latest entry that covers it decides, by its id or by `*`."""
    verdicts: dict[Scope, bool] = {}
    for entry in entries:
        allowed = entry.change == "grant"
        for scope in sorted(map(parse_scope, entry.scopes)):  # `*` sorts first
            if scope.account == EVERY:  # it overrules the earlier entries that disagree with it
                verdicts = {
                    other: verdict
                    for other, verdict in verdicts.items()
                    if other.source is not scope.source or verdict == allowed
                }
            verdicts[scope] = allowed
    return Access(verdicts)
