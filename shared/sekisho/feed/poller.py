"""The poller: pulls from each allowlisted partner in turn, and queues what is new."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sekisho.core.clock import Deadline
from sekisho.core.errors import Invalid, SekishoError
from sekisho.core.outbound import TooLarge
from sekisho.core.runtime import Runtime
from sekisho.feed.allowlist import Allowlist
from sekisho.feed.gateway import Gateway
from sekisho.feed.intake import Intake
from sekisho.feed.partner import Partner
from sekisho.feed.rate_limits import RateLimiter
from sekisho.feed.task import TaskRef
from sekisho.feed.tasks import Tasks
from sekisho.feed.workers import Workers

PASS_S = 55  # the schedule starts the next pass a minute after this one
MAX_PAGE_TASKS = 1000  # from a gateway that ignores `limit`; more could outlast the function
_PARTNERS_AT_ONCE = 16
_HARD_LIMIT = 5  # times `max_backlog`
_LONGEST_BACKOFF_S = 8
_LONGEST_HOLD_S = 900
_QUIET_PULLS = 3  # empty pages in a row, after which a partner counts as idle
_REPEATED_PAGES = 5  # pages of known tasks that a pass run by hand looks behind
_STOP = math.inf  # as a wait, it ends a partner's part in the pass


def is_deep(partner: Partner, backlog: Counter[str]) -> bool:
    """We cannot choose what we pull, so one stalled platform must not stop the others' tasks."""
    each_is_full = all(backlog[platform] >= partner.max_backlog for platform in partner.platforms)
    return each_is_full or backlog.total() >= _HARD_LIMIT * partner.max_backlog


@dataclass
class _Pulling:
    """One partner's part in one pass."""

    name: str
    backlog: Counter[str] | None = None  # by platform; None until it is counted
    counts: Counter[str] = field(default_factory=Counter)
    fruitless: int = 0  # pulls in a row that brought nothing new
    error: str = ""


class _Page(NamedTuple):
    """What one pull brought, and the wait before the next that the gateway asked for."""

    offered: int = 0
    new: Sequence[TaskRef] = ()
    wait_s: float = 0


class Poller:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._clock = runtime.clock
        self._allowlist = Allowlist(runtime)
        self._tasks = Tasks(runtime)
        self._intake = Intake(runtime)
        self._limiter = RateLimiter(runtime)

    def poll(self, deadline: Deadline, *, linger: bool) -> dict[str, object]:
        """With `linger`, a partner that has had work is watched for more until the pass ends."""
        until = Deadline(self._clock, min(deadline.at, self._clock.time() + PASS_S))
        pullings = {
            each.name: _Pulling(each.name) for each in self._allowlist.listings() if each.polled
        }
        turns = dict.fromkeys(pullings, 0.0)
        with Workers[str, float](self._runtime, _PARTNERS_AT_ONCE) as workers:
            while workers.busy or (turns and not until.passed):
                due = [name for name, at in turns.items() if at <= self._clock.time()]
                for name in [] if until.passed else due[: workers.free]:
                    del turns[name]
                    workers.start(name, self._take_turn, pullings[name], until, linger)
                if not workers.busy:
                    self._clock.sleep(min(turns.values(), default=0) - self._clock.time())
                for name, wait_s in workers.finished(0.1):
                    if wait_s is None:
                        pullings[name].error = "an unexpected error, which is in the poller's log"
                    elif wait_s < until.remaining_s:
                        turns[name] = self._clock.time() + wait_s
        total = sum((each.counts for each in pullings.values()), Counter[str]())
        summary: dict[str, object] = {"partners": len(pullings)}
        summary |= {name: total[name] for name in ("new", "repeated", "unusable", "deep_backlogs")}
        return summary | {"errors": {e.name: e.error for e in pullings.values() if e.error}}

    def _take_turn(self, pulling: _Pulling, until: Deadline, linger: bool) -> float:
        """Pull one page, and say how long to wait before the next."""
        try:
            page = self._pull(pulling, until)
        except SekishoError as error:
            self._report(pulling, str(error))
            page = _Page()
        pulling.fruitless = 0 if page.new else pulling.fruitless + 1
        if page.new:
            return page.wait_s
        if not linger:
            # A gateway may offer a task until it has the result, and have newer ones behind it.
            return page.wait_s if page.offered and pulling.fruitless < _REPEATED_PAGES else _STOP
        if pulling.fruitless >= _QUIET_PULLS and not (page.offered or pulling.counts["new"]):
            return _STOP  # an idle partner costs a few seconds a minute
        return max(self._clock.backoff(pulling.fruitless - 1, 1, _LONGEST_BACKOFF_S), page.wait_s)

    def _pull(self, pulling: _Pulling, until: Deadline) -> _Page:
        listing = self._allowlist.listing(pulling.name)
        if not listing.polled or listing.held_until > self._clock.time():
            return _Page(wait_s=_STOP)
        partner = self._allowlist.get(pulling.name)
        if pulling.backlog is None or is_deep(partner, pulling.backlog):
            pulling.backlog = self._tasks.backlog(partner.name)
        if is_deep(partner, pulling.backlog):
            pulling.counts["deep_backlogs"] = 1
            return _Page()
        gateway = Gateway(self._runtime.http, partner)
        if not self._limiter.wait(gateway.rate, until):
            return _Page(wait_s=_STOP)
        limit = listing.reduced_page_size or partner.protocol.pull.page_size
        try:
            page = self._take_page(pulling, partner, gateway, limit, until)
        except TooLarge as error:  # with the same limit, the same page could come back for ever
            limit = max(limit // 2, 1)
            self._allowlist.reduce_page_size(partner.name, limit)
            raise Invalid(f"{error}; pulls now have a limit of {limit}") from None
        pulling.backlog.update(ref.platform for ref in page.new)
        return page

    def _take_page(
        self, pulling: _Pulling, partner: Partner, gateway: Gateway, limit: int, until: Deadline
    ) -> _Page:
        reply = gateway.send(gateway.pull(limit))
        wait_s = min(reply.retry_after_s(self._clock.time()) or 0, _LONGEST_HOLD_S)
        if wait_s > until.remaining_s:  # the next pass must know too
            self._allowlist.hold_pulls(partner.name, math.ceil(self._clock.time() + wait_s))
        try:
            offers = gateway.offers_in(reply)
        except Invalid as error:
            self._report(pulling, str(error))
            return _Page(wait_s=wait_s)
        if len(offers) > MAX_PAGE_TASKS:
            excess = (
                f"a page held {len(offers):,} tasks; only its first {MAX_PAGE_TASKS:,} were read"
            )
            self._report(pulling, excess)
        taken = self._intake.take(partner, offers[:MAX_PAGE_TASKS])
        pulling.counts.update(new=len(taken.new), repeated=taken.repeated, unusable=taken.unusable)
        if taken.unstored:
            self._report(pulling, f"{taken.unstored} of a page's tasks could not be stored")
        return _Page(len(offers), taken.new, wait_s)

    def _report(self, pulling: _Pulling, error: str) -> None:
        pulling.error = error
        self._runtime.telemetry.warning("pull failed", partner=pulling.name, error=error)
        self._runtime.telemetry.count("PullErrors")
