"""Who may have a page, and at what price. Nothing here does any I/O."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from sekisho.core.ids import digest
from sekisho.core.settings import Settings
from sekisho.crawl import paths
from sekisho.crawl.crawlers import Crawler, CrawlerType, recognise
from sekisho.crawl.keys import ApiKey
from sekisho.crawl.pricing import Tariff
from sekisho.crawl.proxy.licence import LICENCE_PATH
from sekisho.crawl.proxy.lookups import Lookup, SiteAndKey
from sekisho.crawl.proxy.offers import PRICE_HEADERS, Offer, quote, read_offer
from sekisho.crawl.proxy.refusals import Refusal, cannot_check
from sekisho.crawl.proxy.visit import KEY_HEADER, Visit
from sekisho.crawl.sites import Policy, Rule, Site

if TYPE_CHECKING:
    from sekisho.crawl.proxy.signatures import Signature

_BAD_KEY = "The key is unknown, awaiting approval or revoked."


@dataclass(frozen=True, slots=True)
class Claim:
    """Who the crawler says it is. `credential` is what to look its key up by.

    A signature that cannot be read is a `fault`, which matters only where credentials are needed.
    """

    crawler: Crawler | None
    credential: Lookup | None = None
    signature: "Signature | None" = None
    fault: Refusal | None = None

    @property
    def by_key(self) -> bool:
        return bool(self.credential and not self.signature)


@dataclass(frozen=True, slots=True)
class Plan:
    """What to do with a request. The price is what a valid key pays, with or without one."""

    site: Site
    key: ApiKey | None
    path: str
    model: str
    kind: CrawlerType
    price_micro_yen: int
    share_micro_yen: int
    offer: Offer | None = None
    unauthorized: bool = False
    refusal: Refusal | None = None

    @property
    def is_a_sale(self) -> bool:
        return bool(self.key and self.price_micro_yen and not self.refusal)

    @property
    def terms(self) -> tuple[object, ...]:
        """Plans that agree in this fetch the same page and make the same charge."""
        site, key = self.site, self.key
        payer = key and (key.id, key.free_tier_limit, key.monthly_cap_micro_yen)
        sale = (self.model, self.kind, self.price_micro_yen, self.refusal)
        return (site.id, site.origin, site.policy, payer, sale)


def read_claim(visit: Visit) -> Claim:
    crawler = recognise(visit.headers.get("user-agent", ""))
    if KEY_HEADER in visit.headers:
        return Claim(crawler, Lookup("hash", digest(visit.headers[KEY_HEADER].strip())))
    if "signature-input" in visit.headers:
        from sekisho.crawl.proxy.signatures import read_signature

        try:
            signature = read_signature(visit)
        except Refusal as fault:
            return Claim(crawler, fault=fault)
        if signature and signature.directory:
            return Claim(crawler, Lookup("directory", signature.directory), signature)
    return Claim(crawler)


class Admission:
    def __init__(self, settings: Settings) -> None:
        self.tariff = Tariff.of(settings)
        self._api_url = settings.text("API_URL")
        self.sign_up_url = f"{self._api_url}/"
        self._signature_lifetime_s = settings.integer("SIGNATURE_LIFETIME_S")

    def plan(self, visit: Visit, claim: Claim, site: Site, found: SiteAndKey, now: float) -> Plan:
        key, crawler = found.key, claim.crawler
        model, kind, rule = _classify(site, key, crawler)
        free_path = paths.free_spelling(visit.path)
        free = free_path or rule is Rule.ALLOW
        price = 0 if free else self.tariff.price_for(site, model, kind, visit.path)
        share = self.tariff.share_of(price)
        plan = Plan(site, key, free_path or visit.path, model, kind, price, share)
        try:
            if key and claim.signature:
                claim.signature.check(visit, now, self._signature_lifetime_s)
                claim.signature.verify(key.directory.public_keys if key.directory else {})
        except Refusal as refusal:
            return replace(plan, key=None, refusal=refusal)
        try:
            if rule is Rule.BLOCK and not free_path:
                raise Refusal(403, "This site blocks this crawler.", error="CrawlerForbidden")
            if key:
                return _with_offer(plan, visit)
            return self._without_key(plan, visit, claim, unknown=found.key_unknown)
        except Refusal as refusal:
            return replace(plan, refusal=refusal)

    def plan_without_store(self, visit: Visit, site: Site) -> Plan:
        """For a site of which only the origin and the policy are known: nothing is charged."""
        free_path = paths.free_spelling(visit.path)
        if free_path == LICENCE_PATH or (site.policy is Policy.PAYWALL and not free_path):
            raise cannot_check()
        return Plan(site, None, free_path or visit.path, "", CrawlerType.LEARNING, 0, 0)

    def _without_key(self, plan: Plan, visit: Visit, claim: Claim, *, unknown: bool) -> Plan:
        must_pay = plan.site.policy is Policy.PAYWALL and plan.price_micro_yen > 0
        if unknown:
            if must_pay or visit.by_path:
                raise cannot_check()
            return plan
        detail = _BAD_KEY if claim.by_key else "Send an approved key, or sign the request."
        if must_pay and claim.crawler:
            offered = any(name in visit.headers for name in PRICE_HEADERS)
            error = "StrongAuthRequired" if offered else "MissingCrawlerPrice"
            raise claim.fault or self._with_sign_up_links(
                quote(plan.price_micro_yen, detail, error)
            )
        if visit.by_path or (claim.by_key and (must_pay or not visit.safe)):
            raise claim.fault or self._with_sign_up_links(Refusal(401, detail))
        return replace(plan, unauthorized=claim.by_key)

    def _with_sign_up_links(self, refusal: Refusal) -> Refusal:
        refusal.members["sign_up"] = {
            "dashboard": self.sign_up_url,
            "api": f"{self._api_url}/v1/api-keys",
            "key_header": "X-HackII-API-Key",
        }
        return refusal


def _classify(
    site: Site, key: ApiKey | None, crawler: Crawler | None
) -> tuple[str, CrawlerType, Rule]:
    """The model and type that a request is priced as, and the site's rule for it."""
    named = site.rule_for(crawler.token, crawler.model) if crawler else Rule.CHARGE
    if crawler and (not key or crawler.model in key.crawler_models):
        return crawler.model, crawler.type, named
    if not key:
        return "", CrawlerType.LEARNING, named
    model = key.crawler_models[0]
    return model, CrawlerType.LEARNING, named if named is Rule.BLOCK else site.rule_for("", model)


def _with_offer(plan: Plan, visit: Visit) -> Plan:
    if not plan.price_micro_yen or not (offer := read_offer(visit.headers)):
        return plan
    if not offer.covers(plan.price_micro_yen):
        raise offer.declined(plan.price_micro_yen)
    return replace(plan, offer=offer)
