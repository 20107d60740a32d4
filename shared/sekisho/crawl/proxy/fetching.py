"""One admitted request: the fetch, and the checks and the sale that run beside it."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from sekisho.core.clock import Clock, Deadline
from sekisho.core.errors import Unavailable
from sekisho.crawl import paths
from sekisho.crawl.proxy import licence
from sekisho.crawl.proxy.admission import Claim, Plan
from sekisho.crawl.proxy.after_reply import AfterReply
from sekisho.crawl.proxy.limits import Limit, Limits, site_limit
from sekisho.crawl.proxy.nonces import Nonces
from sekisho.crawl.proxy.origin import Origins, Page, request_for
from sekisho.crawl.proxy.pending_sale import PendingSale
from sekisho.crawl.proxy.refusals import Refusal, cannot_check
from sekisho.crawl.proxy.reservations import Reservation, Reservations
from sekisho.crawl.proxy.store_calls import StoreCalls
from sekisho.crawl.proxy.visit import Visit
from sekisho.crawl.sites import Policy

_TO_FINISH_S = 0.5  # any later, API Gateway may have given up on a reply that we would charge for

# Starts to test a plan that was made from memory, and returns a way to wait for the verdict.
Recheck: TypeAlias = Callable[[], Callable[[], bool]]


class Outdated(Exception):
    """The site or the key has, or may have, changed since the plan was made from memory."""


@dataclass(frozen=True)
class Services:
    """What outlives a request."""

    clock: Clock
    store: StoreCalls
    limits: Limits
    nonces: Nonces
    reservations: Reservations
    origins: Origins
    after_reply: AfterReply


class CheckedFetch:
    def __init__(
        self, services: Services, visit: Visit, claim: Claim, plan: Plan, deadline: Deadline
    ) -> None:
        self._services, self._store, self._clock = services, services.store, services.clock
        self._visit, self._claim, self._plan, self._deadline = visit, claim, plan, deadline
        self._began = self._clock.time()
        is_crawler = plan.key or claim.crawler or claim.by_key  # people are never limited
        self._limits = services.limits.on(plan.key, visit.address) if is_crawler else []
        self._site_limit = site_limit(plan.site)
        self._pending = None
        if plan.key and plan.price_micro_yen and visit.method != "HEAD":
            self._pending = PendingSale(
                services.reservations, self._store, visit, plan, plan.key, deadline
            )
        self._recheck: Recheck | None = None
        self._checks_deadline: Deadline | None = None
        self._still_holds: Callable[[], bool] = lambda: True
        self._counts: list[Future[None]] = []
        self._turn: Future[float] | None = None
        self._nonce: Future[None] | None = None

    def run(self, recheck: Recheck | None = None) -> tuple[Page, Reservation | None]:
        """The page, and its sale if it is charged for. Raises `Refusal` or `Outdated`."""
        self._recheck = recheck
        self._refuse_at_once_if_known()
        if not (pending := self._pending):
            return self._services.origins.linked(self._page()), None
        try:
            page = self._services.origins.linked(self._page())
            if self._is_for_sale(page) and (reservation := pending.close()):
                if self._clock.time() > self._deadline.at + _TO_FINISH_S:
                    raise Refusal(504, "The page could not be passed on in time.")
                return page, reservation
        except Outdated:
            pending.cancel()  # at once, because the next plan takes a hold of the same name
            raise
        except Exception:
            self._services.after_reply.do(pending.cancel)
            raise
        self._services.after_reply.do(pending.cancel)
        return page, None

    def _refuse_at_once_if_known(self) -> None:
        try:
            self._services.limits.refuse_if_known_full(self._limits, self._visit.arrived_at)
            if self._pending:
                self._pending.refuse_if_known_capped()
        except Refusal:
            if self._recheck:  # the limit or the cap may have been raised since
                raise Outdated from None
            raise

    def _page(self) -> Page:
        """The checks run beside the fetch, unless the fetch itself could do harm."""
        site_is_busy = self._services.limits.lately_full(self._site_limit, self._began)
        if not self._visit.safe or site_is_busy:
            self._await_checks()
            if self._pending:
                self._pending.decide()
            return self._fetch()
        try:
            page = self._fetch()
        except Refusal:
            self._await_checks()  # failures count against the limits too
            raise
        self._await_checks()
        return page

    def _fetch(self) -> Page:
        visit, plan, origins = self._visit, self._plan, self._services.origins
        request = request_for(visit, plan.site.origin, plan.path)
        if origins.is_quick(request):  # the slower of the two goes first
            self._start_checks()
            self._store.let_requests_leave()
        if plan.path == paths.ROBOTS and plan.site.policy is Policy.PAYWALL and visit.safe:
            plain = licence.asking_for_plain_text(request)
            robots = origins.fetch(plain, self._deadline, self._start_checks).reply
            return Page.of(licence.robots_with_licence(robots, visit.base_url))
        page = origins.fetch(request, self._deadline, self._start_checks)
        if plan.unauthorized:
            page.reply.status = 401
        return page

    def _start_checks(self) -> Deadline:
        if self._checks_deadline:
            return self._checks_deadline
        start, limits = self._store.start, self._services.limits
        arrived, now = self._visit.arrived_at, self._began
        self._checks_deadline = self._store.deadline()
        if self._pending:
            self._pending.start()
        unwaved = (limit for limit in self._limits if not self._wave_through(limit, arrived))
        self._counts = [start(limits.count, limit, arrived) for limit in unwaved]
        if self._limits and not self._wave_through(self._site_limit, now):
            self._turn = start(limits.take_turn, self._site_limit, now)
        if self._plan.key and (signature := self._claim.signature):
            use = self._services.nonces.use
            self._nonce = start(use, signature.replay_key, signature.expires, self._visit.id)
        if self._recheck:
            self._still_holds = self._recheck()
        return self._checks_deadline

    def _wave_through(self, limit: Limit, at: float) -> bool:
        limits = self._services.limits
        if waved := limits.wave_through(limit, at):
            self._services.after_reply.do(partial(limits.catch_up, limit, at))
        return waved

    def _await_checks(self) -> None:
        """A limit that cannot be counted is waived."""
        deadline = self._start_checks()
        if not self._still_holds():
            raise Outdated
        if self._nonce:
            self._await_nonce(self._nonce, deadline)
        for count in self._counts:
            with suppress(Unavailable):
                self._store.wait(count, deadline)
        with suppress(Unavailable):
            if self._turn and (turn := self._store.wait(self._turn, deadline)) > self._began:
                self._clock.sleep(turn - self._clock.time())

    def _await_nonce(self, nonce: Future[None], deadline: Deadline) -> None:
        try:
            self._store.wait(nonce, deadline)
        except Unavailable:  # it may be a replay, so it must not be charged
            paywalled = self._plan.site.policy is Policy.PAYWALL and self._plan.price_micro_yen
            if paywalled or self._visit.by_path:
                raise cannot_check() from None
            if self._pending:
                self._pending.waive()

    def _is_for_sale(self, page: Page) -> bool:
        # Under a folder, only the reply can tell a sitemap from a page that borrows its name.
        if paths.named_like_a_sitemap(self._plan.path):
            media_type = page.reply.header("content-type").partition(";")[0].strip()
            if media_type.endswith(("/xml", "gzip")):
                return False
        return page.chargeable
