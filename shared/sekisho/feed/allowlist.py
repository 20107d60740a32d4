"""The partners that the operator has added. Settings are in the table and secrets in the vault."""

import secrets
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import ValidationError

from sekisho.core import jsontext
from sekisho.core.errors import NotFound, Unavailable
from sekisho.core.items import Item, Key
from sekisho.core.runtime import Runtime
from sekisho.core.writes import Put, Update
from sekisho.feed.partner import Partner

_PARTNERS = "partners"


class Listing(NamedTuple):
    """A removed partner stays listed, unpolled, so that the tasks it gave us are seen through."""

    name: str
    polled: bool
    held_until: int  # the gateway asked for no pulls before this
    reduced_page_size: int | None  # set once a page has been too large to read


class Allowlist:
    def __init__(self, runtime: Runtime) -> None:
        self._table = runtime.table("FEED_TABLE")
        self._runtime = runtime
        self._loaded: dict[str, tuple[str, Partner]] = {}

    def listings(self) -> list[Listing]:
        return [_listing(item["sk"], item) for item in self._table.query(_PARTNERS)]

    def listing(self, name: str) -> Listing:
        return _listing(name, self._table.get(Key(_PARTNERS, name)) or {})

    def hold_pulls(self, name: str, until: int) -> None:
        self._table.write(Update(Key(_PARTNERS, name), set={"held_until": until}))

    def reduce_page_size(self, name: str, size: int) -> None:
        """It lasts until the partner's file is added again."""
        self._table.write(Update(Key(_PARTNERS, name), set={"reduced_page_size": size}))

    def get(self, name: str) -> Partner:
        """As it is now. The same object is returned until the partner's file is added again."""
        revision = self._revision(name)
        if not revision:
            raise NotFound(f"there is no partner {name[:63]!r}")
        if self._loaded.get(name, ("",))[0] != revision:
            self._loaded[name] = revision, self._load(name, revision)
        return self._loaded[name][1]

    def add(self, partner: Partner) -> None:
        """The listing points to the new revision last, so no reader mixes old and new."""
        revision = secrets.token_hex(6)
        settings = partner.model_dump(mode="json")
        hidden = [holder.pop(key) for holder, key in _secrets(settings)]
        self._runtime.vault.put(
            _secret_name(partner.name, revision), jsontext.dumps(hidden).decode()
        )
        self._table.write(
            Put(_settings_key(partner.name, revision), {"json": jsontext.dumps(settings).decode()})
        )
        self._replace(partner.name, revision, polled=True)

    def stop_polling(self, name: str) -> None:
        self._table.write(Update(Key(_PARTNERS, name), set={"polled": False}))

    def forget_secrets(self, name: str) -> None:
        self._replace(name, "", polled=False)

    def _replace(self, name: str, revision: str, *, polled: bool) -> None:
        earlier = self._revision(name)
        self._table.write(Put(Key(_PARTNERS, name), {"revision": revision, "polled": polled}))
        if earlier:
            self._runtime.vault.delete(_secret_name(name, earlier))

    def _revision(self, name: str) -> str:
        return str((self._table.get(Key(_PARTNERS, name)) or {}).get("revision", ""))

    def _load(self, name: str, revision: str) -> Partner:
        item = self._table.get(_settings_key(name, revision))
        hidden = self._runtime.vault.get(_secret_name(name, revision))
        try:
            settings = jsontext.loads((item or {})["json"])
            for (holder, key), secret in zip(
                _secrets(settings), jsontext.loads(hidden or ""), strict=True
            ):
                holder[key] = secret
            return Partner.model_validate(settings)
        except (ValidationError, ValueError, KeyError, TypeError):
            raise Unavailable(
                f"the settings of {name} cannot be read; add its file again"
            ) from None


def _listing(name: str, item: Item) -> Listing:
    return Listing(
        name, item.get("polled", False), item.get("held_until", 0), item.get("reduced_page_size")
    )


def _secrets(settings: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """Where each secret sits in a partner's settings, in a fixed order."""
    yield settings, "gateway_token"
    for model in settings["models"].values():
        yield from ((route, "api_key") for route in (model, model["fallback"]) if route)


def _secret_name(partner: str, revision: str) -> str:
    """A new name for each revision, so that the vault's cache never serves an old secret."""
    return f"feed/partners/{partner}/{revision}"


def _settings_key(partner: str, revision: str) -> Key:
    """Earlier revisions stay, as a record of the fees that applied."""
    return Key(f"settings#{partner}", revision)
