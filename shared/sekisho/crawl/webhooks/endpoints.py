"""Where a site's webhooks go."""

import secrets
from collections.abc import Iterable

from msgspec import Struct

from sekisho.core.errors import NotFound, Unavailable
from sekisho.core.items import Key, from_item
from sekisho.core.runtime import Runtime
from sekisho.core.writes import PRESENT, Delete, Update
from sekisho.crawl.sites import Site

OVERLAP_S = 86_400
_ENDPOINT = "endpoint#"


class Endpoint(Struct, frozen=True, kw_only=True):
    """The secret is not stored. It is derived from `salt` and the stack's signing key."""

    url: str
    domain: str
    enabled: bool
    salt: str
    old_salt: str = ""
    old_salt_until: int = 0


class Endpoints:
    def __init__(self, runtime: Runtime) -> None:
        self._table = runtime.table("NOTICES_TABLE")
        self._clock = runtime.clock

    def find(self, site_id: str) -> Endpoint | None:
        item = self._table.get(_key(site_id))
        return from_item(item, Endpoint) if item else None

    def get(self, site_id: str) -> Endpoint:
        if not (endpoint := self.find(site_id)):
            raise NotFound("the site has no webhook")
        return endpoint

    def sites_with_one(self, site_ids: Iterable[str]) -> list[str]:
        """Enabled or not."""
        items = self._table.get_many(map(_key, site_ids))
        return sorted(item["pk"].removeprefix(_ENDPOINT) for item in items)

    def point_at(self, site: Site, url: str) -> Endpoint:
        """The secret stays the same, and a disabled endpoint is enabled again."""
        fields = {"url": url, "domain": site.domain, "enabled": True}
        written = self._table.write(Update(_key(site.id), set=fields, default={"salt": _salt()}))
        return from_item(written.item or {}, Endpoint)

    def rotate(self, site_id: str) -> Endpoint:
        old, new = self.get(site_id).salt, _salt()
        until = int(self._clock.time()) + OVERLAP_S
        written = self._table.write(
            Update(
                _key(site_id),
                set={"salt": new, "old_salt": old, "old_salt_until": until},
                when="#salt = :old OR #salt = :new",
                values={"old": old, "new": new},
            )
        )
        if not written.done or not written.item:
            raise Unavailable("the webhook was changed at the same moment; try again")
        return from_item(written.item, Endpoint)

    def disable(self, site_id: str, url: str) -> None:
        """Unless the publisher has moved it elsewhere since `url` said that it was gone."""
        still_there = f"{PRESENT} AND #url = :url"
        self._table.write(
            Update(_key(site_id), set={"enabled": False}, when=still_there, values={"url": url})
        )

    def remove(self, site_id: str) -> None:
        self._table.write(Delete(_key(site_id)))


def _key(site_id: str) -> Key:
    return Key(_ENDPOINT + site_id)


def _salt() -> str:
    return secrets.token_hex(16)
