"""A visit's whole course: look up, admit, fetch, and account for it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from sekisho.core.clock import Deadline
from sekisho.core.messages import Reply
from sekisho.core.runtime import Runtime
from sekisho.crawl.proxy import licence
from sekisho.crawl.proxy.admission import Admission, Claim, Plan, read_claim
from sekisho.crawl.proxy.after_reply import AfterReply
from sekisho.crawl.proxy.billing import Billing, not_charged
from sekisho.crawl.proxy.fetching import CheckedFetch, Outdated, Recheck, Services
from sekisho.crawl.proxy.limits import Limits
from sekisho.crawl.proxy.lookups import Lookup, Lookups, SiteAndKey
from sekisho.crawl.proxy.nonces import Nonces
from sekisho.crawl.proxy.origin import Origins, Page
from sekisho.crawl.proxy.refusals import Refusal, cannot_check
from sekisho.crawl.proxy.reservations import Reservations
from sekisho.crawl.proxy.store_calls import StoreCalls
from sekisho.crawl.proxy.visit import Visit
from sekisho.crawl.sites import Policy, Site, SiteStatus
from sekisho.crawl.unpaid import Unpaid


class Server:
    def __init__(self, runtime: Runtime, after_reply: AfterReply) -> None:
        store = StoreCalls(runtime)
        reservations = Reservations(runtime, store)
        self._services = Services(
            runtime.clock,
            store,
            Limits(runtime),
            Nonces(runtime),
            reservations,
            Origins(runtime),
            after_reply,
        )
        self._billing = Billing(runtime, reservations, after_reply)
        self._clock, self._after_reply = runtime.clock, after_reply
        self._lookups = Lookups(runtime, store)
        self._admission = Admission(runtime.settings)
        self._unpaid = Unpaid(runtime)

    def serve(self, visit: Visit, deadline: Deadline) -> Reply:
        """Raises `Refusal`."""
        claim, domain = read_claim(visit), Lookup("domain", visit.domain)
        look_up = partial(self._lookups.begin, domain, claim.credential)
        self._after_reply.do(partial(self._lookups.renew, domain, claim.credential))

        # A keyed crawl starts on what we last knew, which is read again during the fetch.
        stale = visit.safe and claim.credential and self._lookups.stale(domain, claim.credential)
        if stale and (guess := self._plan(visit, claim, stale)).is_a_sale:

            def guess_holds(found: SiteAndKey) -> bool:
                return found == stale or self._plan(visit, claim, found).terms == guess.terms

            def recheck() -> Callable[[], bool]:
                wait_for_lookup = look_up()
                return lambda: guess_holds(wait_for_lookup())

            with suppress(Outdated):
                return self._carry_out(visit, claim, guess, deadline, recheck)
        return self._carry_out(visit, claim, self._plan(visit, claim, look_up()()), deadline)

    def _plan(self, visit: Visit, claim: Claim, found: SiteAndKey) -> Plan:
        if site := found.site:
            return self._admission.plan(visit, claim, site, found, self._clock.time())
        if not found.site_unknown:
            raise Refusal(404, "No site of that name is served here.")
        if visit.by_path:
            raise cannot_check()
        # Our store is down, but CloudFront knows enough to keep an open site's pages coming.
        policy, origin = visit.tenant.split()
        site = Site(
            id="",
            created_at=self._clock.now(),
            domain=visit.domain,
            origin=origin,
            policy=Policy(policy),
            status=SiteStatus.ACTIVE,
            owner_email="",
            plan="",
            token_hash="",
        )
        return self._admission.plan_without_store(visit, site)

    def _carry_out(
        self,
        visit: Visit,
        claim: Claim,
        plan: Plan,
        deadline: Deadline,
        recheck: Recheck | None = None,
    ) -> Reply:
        if plan.path == licence.LICENCE_PATH and visit.safe:
            admission = self._admission
            reply = licence.document(plan.site, admission.tariff, plan.model, admission.sign_up_url)
            reply.headers += not_charged() if plan.key else []
            return reply

        page, reservation = None, None
        try:
            if plan.refusal:
                raise plan.refusal
            page, reservation = CheckedFetch(self._services, visit, claim, plan, deadline).run(
                recheck
            )
            reply = page.reply
        except Refusal as refusal:
            reply = refusal.reply

        if page and reservation:
            reply.headers += self._billing.charge(visit, plan.site.id, page, reservation)
        elif plan.key or claim.by_key:
            reply.headers += not_charged()
        self._count_if_unpaid(claim, plan, page)
        reply.headers.append(licence.link_to(visit.base_url))
        return reply

    def _count_if_unpaid(self, claim: Claim, plan: Plan, page: Page | None) -> None:
        if not (claim.crawler and plan.price_micro_yen and plan.site.id):
            return
        served = bool(page and page.chargeable and not plan.key)
        refused = plan.refusal and (not plan.key or plan.refusal.status == 403)
        if served or refused:
            count = partial(self._unpaid.count, served=served, share_micro_yen=plan.share_micro_yen)
            self._after_reply.do(partial(count, plan.site.id, claim.crawler))
