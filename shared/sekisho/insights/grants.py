"""Tenants, their secret URLs, and what each may see.

A tenant has a head item and a log of entries that are only ever added. The head counts the entries,
so one small read per request tells whether the fold in memory is still the whole truth.
"""

import hmac
import re
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import msgspec

from sekisho.core.clock import stamp
from sekisho.core.errors import Invalid, NotFound, Unavailable
from sekisho.core.ids import digest, new_token
from sekisho.core.items import Item, Key, from_item, key_of, to_item
from sekisho.core.runtime import Runtime
from sekisho.core.writes import ABSENT, Put, Update
from sekisho.insights.access import Access, Entry, fold
from sekisho.insights.scopes import Source, parse_scopes, tidy

MAX_NAME_LENGTH = 80

# The part before the underscore finds the tenant, and the rest is the secret.
URL_KEY = re.compile(r"([0-9a-f]{24})_[0-9a-f]{48}")

_HEADS = "tenants"
_CREDENTIALS = Key("credentials")


@dataclass(frozen=True)
class Tenant:
    name: str
    access: Access
    cursor_key: str = field(repr=False)  # empty until the tenant has a URL

    @property
    def has_url(self) -> bool:
        return bool(self.cursor_key)


class Added(NamedTuple):
    """The scopes of a new entry, as they were understood."""

    scopes: list[str]
    tenant_has_url: bool


class Grants:
    def __init__(self, runtime: Runtime) -> None:
        self._table = runtime.table("GRANTS_TABLE")
        self._clock = runtime.clock
        self._folded: dict[str, tuple[int, Access]] = {}

    def issue_key(self, name: str) -> str:
        """The secret part of the tenant's URL. Any earlier one stops working, with its cursors."""
        name = parse_name(name)
        head = _head(name)
        key = new_token(head.sk)
        secret = {"name": name, "key_hash": digest(key), "cursor_key": secrets.token_hex(32)}
        self._table.write(Update(head, set=secret))
        return key

    def grant(self, name: str, scopes: Sequence[str]) -> Added:
        return self._append(parse_name(name), "grant", scopes)

    def revoke(self, name: str, scopes: Sequence[str]) -> Added:
        name = parse_name(name)
        self._existing_head(name)  # a misspelt name must not pass for a revocation
        return self._append(name, "revoke", scopes)

    def note_new_credential(self) -> None:
        """Makes every warm server drop the credentials it holds, on its next request."""
        self._table.write(Update(_CREDENTIALS, add={"edition": 1}))

    def admit(self, key: str) -> tuple[Tenant | None, int]:
        """The tenant whose key this is, and a number that changes whenever a credential does."""
        if not (match := URL_KEY.fullmatch(key)):
            return None, 0
        wanted = Key(_HEADS, match[1])
        found = {key_of(item): item for item in self._table.get_many([wanted, _CREDENTIALS])}
        head = found.get(wanted, {})
        known = hmac.compare_digest(head.get("key_hash", ""), digest(key))
        return self._tenant(head) if known else None, found.get(_CREDENTIALS, {}).get("edition", 0)

    def tenant(self, name: str) -> Tenant:
        return self._tenant(self._existing_head(parse_name(name)))

    def tenants(self) -> Iterator[Tenant]:
        return map(self._tenant, self._table.query(_HEADS))

    def named_accounts(self, source: Source) -> set[str]:
        return {account for tenant in self.tenants() for account in tenant.access.named(source)}

    def _append(self, name: str, change: Literal["grant", "revoke"], texts: Sequence[str]) -> Added:
        entry = Entry(change, parse_scopes(texts), stamp(self._clock.now()))
        head = _head(name)
        # A counter orders entries, since two operators' clocks could put a revocation first.
        counted = self._table.write(Update(head, set={"name": name}, add={"tickets": 1})).item or {}
        place = Key(_log(head.sk), f"{counted['tickets']:010d}")
        self._table.transact(
            [Put(place, to_item(entry), when=ABSENT), Update(head, add={"entries": 1})]
        )
        return Added(entry.scopes, "key_hash" in counted)

    def _existing_head(self, name: str) -> Item:
        if not (head := self._table.get(_head(name))):
            raise NotFound(f"there is no tenant {name!r}; see `sekisho insights tenants`")
        return head

    def _tenant(self, head: Item) -> Tenant:
        count, access = self._folded.get(head["sk"], (0, Access()))
        if count != head.get("entries", 0):
            try:
                entries = [from_item(item, Entry) for item in self._table.query(_log(head["sk"]))]
                access = fold(entries)
            except (Invalid, msgspec.ValidationError) as error:
                raise Unavailable(f"the grants of {head['name']} are unreadable: {error}") from None
            if len(entries) < head["entries"]:  # the missing one may be a revocation
                raise Unavailable(f"the grants of {head['name']} are incomplete")
            self._folded[head["sk"]] = (head["entries"], access)
        return Tenant(head["name"], access, head.get("cursor_key", ""))


def parse_name(text: str) -> str:
    name = tidy(text)
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        raise Invalid(f"a tenant's name is 1 to {MAX_NAME_LENGTH} printable characters")
    return name


def _head(name: str) -> Key:
    return Key(_HEADS, digest(name)[:24])


def _log(tenant_id: str) -> str:
    return f"entries#{tenant_id}"
