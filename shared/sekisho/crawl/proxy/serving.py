"""A visit's whole course: look up, admit, pass through, and account for it."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial

from sekisho.core.clock import Deadline
from sekisho.core.ids import new_id
from sekisho.core.messages import Reply
from sekisho.core.money import to_yen
from sekisho.core.queue import Queue
from sekisho.core.runtime import Runtime
from sekisho.crawl.events import BillingEvent, Charge
from sekisho.crawl.proxy import licence
from sekisho.crawl.proxy.admission import Admission, Claim, Plan, read_claim
from sekisho.crawl.proxy.after_reply import AfterReply
from sekisho.crawl.proxy.fetching import CheckedFetch, Outdated, Recheck, Services
from sekisho.crawl.proxy.limits import Limits
from sekisho.crawl.proxy.lookups import Lookups, Name, Parties
from sekisho.crawl.proxy.offers import written
from sekisho.crawl.proxy.origin import Origins, Page
from sekisho.crawl.proxy.refusals import Refusal, cannot_check
from sekisho.crawl.proxy.reservations import Reservation, Reservations
from sekisho.crawl.proxy.store_calls import StoreCalls
from sekisho.crawl.proxy.visit import Visit
from sekisho.crawl.sites import Policy, Site, SiteStatus
from sekisho.crawl.unpaid import Unpaid

BYTES_PER_TOKEN = 4
_LOGGED_PATH_CHARS = 2048
_LOGGED_ID_CHARS = 128


class Server:
    def __init__(self, runtime: Runtime, after_reply: AfterReply) -> None:
        store = StoreCalls(runtime)
        self._services = Services(
            runtime, store, Limits(runtime), Reservations(runtime), Origins(runtime), after_reply
        )
        self._runtime, self._after_reply = runtime, after_reply
        self._lookups = Lookups(runtime, store)
        self._admission = Admission(runtime.settings)
        self._unpaid = Unpaid(runtime)

    def serve(self, visit: Visit, deadline: Deadline) -> Reply:
        """Raises `Refusal`."""
        claim, domain = read_claim(visit), Name("domain", visit.domain)
        look_up = partial(self._lookups.begin, domain, claim.credential)

        # A keyed crawl starts on what we last knew, which is read again during the fetch.
        stale = visit.safe and claim.credential and self._lookups.stale(domain, claim.credential)
        if stale and (guess := self._plan(visit, claim, stale)).is_a_sale:

            def recheck() -> Callable[[], bool]:
                current = look_up()
                return lambda: (
                    (parties := current()) == stale
                    or self._plan(visit, claim, parties).terms == guess.terms
                )

            with suppress(Outdated):
                return self._follow(visit, claim, guess, deadline, recheck)
        return self._follow(visit, claim, self._plan(visit, claim, look_up()()), deadline)

    def _plan(self, visit: Visit, claim: Claim, parties: Parties) -> Plan:
        if site := parties.site:
            return self._admission.plan(visit, claim, site, parties, self._runtime.clock.time())
        if not parties.site_unknown:
            raise Refusal(404, "No site of that name is served here.")
        if visit.by_path:
            raise cannot_check()
        # Our store is down, but CloudFront knows enough to keep an open site's pages coming.
        policy, origin = visit.tenant.split()
        site = Site(
            id="",
            created_at=self._runtime.clock.now(),
            domain=visit.domain,
            origin=origin,
            policy=Policy(policy),
            status=SiteStatus.ACTIVE,
            owner_email="",
            plan="",
            token_hash="",
        )
        return self._admission.plan_blind(visit, site)

    def _follow(
        self,
        visit: Visit,
        claim: Claim,
        plan: Plan,
        deadline: Deadline,
        recheck: Recheck | None = None,
    ) -> Reply:
        paywall = plan.site.policy is Policy.PAYWALL
        if paywall and plan.path == licence.LICENCE_PATH and visit.safe:
            admission = self._admission
            return licence.document(plan.site, admission.tariff, plan.model, admission.sign_up_url)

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
            self._bill(visit, plan, page, reservation)
        elif plan.key or claim.by_key:
            # Never the id of a sale: a repeat of this request may yet be charged under that one.
            reply.headers += _marks(new_id("crw"), "none")
        self._count_if_unpaid(claim, plan, page)
        if paywall:
            reply.headers.append(licence.link_to(visit.base_url))
        return reply

    def _bill(self, visit: Visit, plan: Plan, page: Page, reservation: Reservation) -> None:
        sale = reservation.sale
        event = BillingEvent(
            crawl_id=sale.crawl_id,
            timestamp=sale.at,
            api_key_id=sale.key_id,
            site_id=plan.site.id,
            url_path=visit.path[:_LOGGED_PATH_CHARS],
            crawler_model=sale.model,
            crawler_type=sale.kind,
            status_code=page.status,
            response_bytes=page.size,
            estimated_tokens=page.size // BYTES_PER_TOKEN,
            charge_type=Charge.BILLABLE if sale.price_micro_yen else Charge.FREE,
            unit_price_jpy=to_yen(sale.price_micro_yen),
            publisher_share_jpy=to_yen(sale.share_micro_yen),
            request_id=visit.request_id[:_LOGGED_ID_CHARS] or None,
        )
        page.reply.headers += _marks(sale.crawl_id, event.charge_type.value)
        page.reply.headers.append(("crawler-charged", written(sale.price_micro_yen)))
        self._runtime.telemetry.write_line(event)  # what reconcile finds if we die before sending
        self._after_reply.do(partial(self._services.reservations.keep, reservation))
        self._after_reply.do(lambda: self._billing.send([event]))

    def _count_if_unpaid(self, claim: Claim, plan: Plan, page: Page | None) -> None:
        if not (claim.crawler and plan.price_micro_yen and plan.site.id):
            return
        served = bool(page and page.chargeable and not plan.key)
        refused = plan.refusal and (not plan.key or plan.refusal.status == 403)
        if served or refused:
            count = partial(self._unpaid.count, served=served, share_micro_yen=plan.share_micro_yen)
            self._after_reply.do(partial(count, plan.site.id, claim.crawler))

    @cached_property
    def _billing(self) -> Queue:
        """Made after the first reply, so that a cold start does not wait for the client."""
        return self._runtime.queue("BILLING_QUEUE")


def _marks(crawl_id: str, charge: str) -> list[tuple[str, str]]:
    return [("x-hackii-crawl-id", crawl_id), ("x-hackii-charge-status", charge)]
