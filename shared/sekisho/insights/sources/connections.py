"""The sources as a warm function holds them: credentials, threads and facts that rarely change."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import replace

from sekisho.core.clock import Deadline
from sekisho.core.runtime import Runtime
from sekisho.insights.scopes import Scope, Source
from sekisho.insights.sources import instagram, meta_ads
from sekisho.insights.sources.credentials import GoogleCredential, MetaCredential
from sekisho.insights.sources.exchange import Exchange, Failure, Json, SourceError
from sekisho.insights.sources.ga4 import AccessToken, Analytics
from sekisho.insights.sources.graph import Graph

_LOOK_UP_S = 3  # a name or a time zone must not hold up the values
_PROFILE_KEPT_S = 3600
_FAILURE_KEPT_S = 30
_METADATA_KEPT_S = 300
_MOST_MEDIA_KEPT = 50_000


class Connections:
    """A new one reads the credentials afresh."""

    def __init__(self, runtime: Runtime, pool: Executor) -> None:
        self.pool = pool
        self._runtime = replace(runtime)  # a copy has a vault with nothing cached
        self._google_token = AccessToken()
        self._profiles: dict[Scope, tuple[float, Json | Failure]] = {}
        self._product_types: dict[tuple[str, str], str] = {}
        self._last_metadata: dict[str, tuple[float, Exchange]] = {}

    def graph(self, deadline: Deadline) -> Graph:
        credential = MetaCredential.load(self._runtime.vault)
        return Graph(self._runtime.http, credential, deadline)

    def analytics(self, deadline: Deadline) -> Analytics:
        credential = GoogleCredential.load(self._runtime.vault)
        return Analytics(self._runtime.http, credential, self._google_token, deadline)

    def accounts(self, source: Source, deadline: Deadline) -> Iterator[tuple[str, Json]]:
        """All that the operator's credential can see. Raises `SourceError`."""
        if source is Source.GA4:
            return self.analytics(deadline).properties()
        listing = instagram.accounts if source is Source.INSTAGRAM else meta_ads.accounts
        return listing(self.graph(deadline))

    def profile(self, scope: Scope, deadline: Deadline) -> Callable[[], Json | Failure]:
        """Starts to look up an account's name and settings. Call the result to wait for them."""
        kept_until, known = self._profiles.get(scope, (0, {}))
        if self._runtime.clock.time() < kept_until:
            return lambda: known
        return self.pool.submit(self._look_up, scope, deadline).result

    def owned_product_type(self, account: str, media: str, deadline: Deadline) -> str | None:
        """A media item never changes hands, so a proof of ownership is kept."""
        if (known := self._product_types.get((account, media))) is None:
            known = instagram.owned_product_type(self.graph(deadline), account, media)
            if known is not None and len(self._product_types) < _MOST_MEDIA_KEPT:
                self._product_types[account, media] = known
        return known

    def ga4_metadata(self, property_id: str, deadline: Deadline, *, reuse: bool) -> Exchange:
        """Google sends the whole list at once, so later pages `reuse` what the first one got."""
        now = self._runtime.clock.time()
        kept_until, known = self._last_metadata.get(property_id, (0, None))
        if reuse and known and now < kept_until:
            return known
        fetched = self.analytics(deadline).metadata(property_id)
        if not fetched.failure:
            self._last_metadata = {property_id: (now + _METADATA_KEPT_S, fetched)}
        return fetched

    def _look_up(self, scope: Scope, deadline: Deadline) -> Json | Failure:
        clock = self._runtime.clock
        soon = deadline.within(_LOOK_UP_S)
        try:
            if scope.source is Source.GA4:
                outcome = self.analytics(soon).profile(scope.account).outcome
            else:
                ask = instagram.profile if scope.source is Source.INSTAGRAM else meta_ads.profile
                outcome = ask(self.graph(soon), scope.account).outcome
        except SourceError as error:
            outcome = error.failure
        kept_s = _FAILURE_KEPT_S if isinstance(outcome, Failure) else _PROFILE_KEPT_S
        self._profiles[scope] = (clock.time() + kept_s, outcome)
        return outcome
