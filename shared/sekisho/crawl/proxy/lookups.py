"""Sites and keys, remembered between requests."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from sekisho.core.errors import Unavailable
from sekisho.core.runtime import Runtime
from sekisho.crawl.keys import ApiKey, ApiKeys, KeyStatus
from sekisho.crawl.proxy.store_calls import StoreCalls
from sekisho.crawl.sites import Site, Sites

FRESH_S = 5  # so a revoked key stops everywhere well within 10 s
_RENEW_AFTER_S = 4
_USABLE_WHILE_REREAD_S = 3600
_MOST_REMEMBERED = 20_000


class Lookup(NamedTuple):
    """`kind` is `domain`, `hash` or `directory`."""

    kind: str
    value: str


@dataclass(frozen=True, slots=True)
class SiteAndKey:
    """`unknown` means that the store could not be asked.

    A remembered site is still used then, but not a remembered key, which may have been revoked.
    """

    site: Site | None
    key: ApiKey | None
    site_unknown: bool = False
    key_unknown: bool = False


class Lookups:
    """Only active sites and keys are remembered, so an approval takes effect at once."""

    def __init__(self, runtime: Runtime, store: StoreCalls) -> None:
        keys = ApiKeys(runtime)
        self._readers: dict[str, Callable[[str], Site | ApiKey | None]] = {
            "domain": Sites(runtime).by_domain,
            "hash": keys.by_hash,
            "directory": keys.by_directory,
        }
        self._clock = runtime.clock
        self._store = store
        self._remembered: dict[Lookup, tuple[float, Any]] = {}

    def stale(self, domain: Lookup, credential: Lookup) -> SiteAndKey | None:
        """Both as they were, if both are remembered and one of them needs to be read again."""
        age_s = max(self._age_s(domain), self._age_s(credential))
        if FRESH_S <= age_s < _USABLE_WHILE_REREAD_S:
            return SiteAndKey(self._last(domain), self._last(credential))
        return None

    def renew(self, domain: Lookup, credential: Lookup | None) -> None:
        """Read again what is about to go stale, so that a busy crawler never meets a read."""
        for name in (domain, credential):
            if name and _RENEW_AFTER_S <= self._age_s(name) < FRESH_S:
                began, read = self._clock.time(), self._read(name)
                with suppress(Unavailable):
                    self._remember(name, began, self._store.wait(read, self._store.deadline()))

    def begin(self, domain: Lookup, credential: Lookup | None) -> Callable[[], SiteAndKey]:
        """Start to read whatever is not fresh. Call the result to wait for it."""
        while len(self._remembered) > _MOST_REMEMBERED:
            del self._remembered[next(iter(self._remembered))]
        began, deadline = self._clock.time(), self._store.deadline()
        reads = {
            name: self._read(name)
            for name in (domain, credential)
            if name and self._age_s(name) >= FRESH_S
        }

        def finish() -> SiteAndKey:
            failed = set()
            for name, read in reads.items():
                try:
                    self._remember(name, began, self._store.wait(read, deadline))
                except Unavailable:
                    failed.add(name)
            if credential and credential in failed:
                self._remembered.pop(credential, None)
            site = self._last(domain)
            key = self._last(credential) if credential else None
            return SiteAndKey(site, key, domain in failed and not site, credential in failed)

        return finish

    def _read(self, name: Lookup) -> Future[Site | ApiKey | None]:
        return self._store.start(self._readers[name.kind], name.value)

    def _remember(self, name: Lookup, read_at: float, record: Site | ApiKey | None) -> None:
        self._remembered.pop(name, None)
        if record and (isinstance(record, Site) or record.status is KeyStatus.ACTIVE):
            self._remembered[name] = (read_at, record)

    def _age_s(self, name: Lookup) -> float:
        return self._clock.time() - self._remembered.get(name, (0, None))[0]

    def _last(self, name: Lookup) -> Any:
        return self._remembered.get(name, (0, None))[1]
