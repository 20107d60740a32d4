"""The job that looks for proofs of domains and provisions the domains that are proved."""

from contextlib import suppress
from datetime import timedelta

from msgspec.structs import replace

from sekisho.core.clock import Deadline
from sekisho.core.errors import Conflict
from sekisho.core.runtime import Runtime
from sekisho.crawl.onboarding.publishers import Publishers
from sekisho.crawl.onboarding.rounds import visit_due
from sekisho.crawl.onboarding.tenants import Tenants
from sekisho.crawl.sites import Hosting, HostingStatus, Site, SiteStatus

_CLAIMS_WATCHED_FOR = timedelta(days=7)
_SOONEST, _LATEST = timedelta(seconds=30), timedelta(hours=1)

# Anyone can make claims that are slow to check, so they get only the time that is left over.
_IN_TURN = (SiteStatus.ACTIVE, SiteStatus.SUSPENDED, SiteStatus.CLOSED, SiteStatus.PENDING)

# Once DNS has moved, HTTPS fails until the certificate is attached: these cannot be left waiting.
_WAITS = {
    HostingStatus.WAITING_FOR_CERTIFICATE: _SOONEST,
    HostingStatus.WAITING_FOR_DNS: timedelta(minutes=2),
    HostingStatus.FAILED: timedelta(minutes=15),
    HostingStatus.READY: timedelta(days=1),
}


class Domains:
    def __init__(self, runtime: Runtime) -> None:
        self._publishers = Publishers(runtime)
        self._tenants = Tenants(runtime)
        # The sandbox reaches for no network unless a person asks it to verify.
        self._looks_for_proofs = not runtime.settings.flag("ALLOW_LOOPBACK")
        self._runtime = runtime

    def run(self, deadline: Deadline) -> dict[str, int]:
        due = self._publishers.sites.due(self._runtime.clock.now(), _IN_TURN)
        return visit_due(self._runtime, due, self._visit, deadline, at_once=4)

    def _visit(self, site: Site) -> str:
        if site.status is SiteStatus.PENDING and self._looks_for_proofs:
            with suppress(Conflict):
                site = self._publishers.verify(site.id)
        if site.status is SiteStatus.PENDING:
            self._record(site, site.hosting, self._wait_for_proof(site))
            return site.status
        if site.status is SiteStatus.CLOSED:
            in_use = self._publishers.sites.holder_of(site.domain)
            done = in_use or self._tenants.release(site)
            closed = Hosting(HostingStatus.UNAVAILABLE, "The site is closed.")
            self._record(site, closed, None if done else _SOONEST)
            return site.status
        hosting = self._tenants.advance(site)
        self._record(site, hosting, _WAITS.get(hosting.status))
        return hosting.status

    def _wait_for_proof(self, site: Site) -> timedelta | None:
        """Longer as the claim ages, and None once we have stopped looking."""
        age = self._runtime.clock.now() - site.created_at
        if not self._looks_for_proofs or age >= _CLAIMS_WATCHED_FOR:
            return None
        return min(max(age / 10, _SOONEST), _LATEST)

    def _record(self, seen: Site, hosting: Hosting, wait: timedelta | None) -> None:
        """A site that was edited meanwhile stays due: CloudFront has not heard of the edit."""
        check_at = self._runtime.clock.now() + wait if wait else None
        self._publishers.sites.change(
            seen.id,
            lambda site: (
                replace(site, hosting=hosting, check_at=check_at) if site == seen else site
            ),
        )
