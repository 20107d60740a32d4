"""Usage and revenue, read from the ledger's rollups. Their time does not grow with the crawls."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date, timedelta

from pydantic import BaseModel, Field

from sekisho.core.calendar import first_day, last_day, month_of, months_between
from sekisho.core.errors import Invalid
from sekisho.core.money import apportion, to_yen
from sekisho.core.runtime import Runtime
from sekisho.crawl.fields import Yen
from sekisho.crawl.unpaid import Unpaid, UnpaidDay
from sekisho.ledger.books import Books
from sekisho.ledger.entries import Source
from sekisho.ledger.lines import Line
from sekisho.ledger.parties import Parties
from sekisho.ledger.statements import Statements
from sekisho.ledger.totals import due_on, payout_totals

MAX_MONTHS = 60


class Period(BaseModel):
    first: date = Field(serialization_alias="from")
    last: date = Field(serialization_alias="to")


class SiteUsage(BaseModel):
    site_id: str
    site_domain: str
    crawls: int
    charge_jpy: Yen


class Usage(BaseModel):
    """Exact amounts, before tax. The sites' charges and `credits_jpy` add up to the estimate."""

    period: Period
    total_crawls: int
    free_tier_used: int
    billable_crawls: int
    estimated_charge_jpy: Yen
    credits_jpy: Yen
    breakdown_by_site: list[SiteUsage]


class ModelRevenue(BaseModel):
    crawls: int
    revenue_jpy: int


class DayRevenue(BaseModel):
    day: date
    crawls: int
    revenue_jpy: Yen
    your_share_jpy: Yen


class Revenue(BaseModel):
    """Whole yen, as the statement will have them. Days and `exact_` amounts are not rounded."""

    month: str
    total_crawls_billed: int
    free_crawls: int
    gross_revenue_jpy: int
    platform_fee_jpy: int
    net_payout_jpy: int
    credits_jpy: int
    exact_gross_revenue_jpy: Yen
    exact_share_jpy: Yen
    payout_status: str
    payout_date: date
    breakdown_by_model: dict[str, ModelRevenue]
    breakdown_by_day: list[DayRevenue]


class UnpaidCrawler(BaseModel):
    user_agent: str
    company: str
    crawler_model: str
    served: int
    refused: int
    would_have_earned_jpy: Yen


class NotPaying(BaseModel):
    """AI crawls without valid credentials, and the publisher's share had each been billed."""

    period: Period
    served: int
    refused: int
    would_have_earned_jpy: Yen
    breakdown_by_crawler: list[UnpaidCrawler]


def usage(
    runtime: Runtime, key_id: str, first: date | None = None, last: date | None = None
) -> Usage:
    period = period_between(first, last, today=runtime.calendar.day(runtime.clock.now()))
    lines = Books(runtime).between(period.first, period.last, payer=key_id)
    crawls, credits = _crawls_and_credits(lines)
    by_site = _grouped(crawls, lambda line: line.terms.payee)
    domains = Parties(runtime).names(by_site)
    sites = [
        SiteUsage(
            site_id=site_id,
            site_domain=domains.get(site_id, site_id),
            crawls=_quantity(its_lines),
            charge_jpy=to_yen(_amount(its_lines)),
        )
        for site_id, its_lines in by_site.items()
    ]
    free = _quantity(line for line in crawls if line.terms.free)
    return Usage(
        period=period,
        total_crawls=_quantity(crawls),
        free_tier_used=free,
        billable_crawls=_quantity(crawls) - free,
        estimated_charge_jpy=to_yen(_amount(lines)),
        credits_jpy=to_yen(_amount(credits)),
        breakdown_by_site=sorted(sites, key=lambda s: (-s.charge_jpy, -s.crawls, s.site_domain)),
    )


def revenue(runtime: Runtime, site_id: str, month: str) -> Revenue:
    """What the month's statement carries, so late crawls of earlier months are part of it."""
    return revenue_from(runtime, site_id, month, Books(runtime).in_period(month, payee=site_id))


def revenue_from(runtime: Runtime, site_id: str, month: str, lines: Sequence[Line]) -> Revenue:
    """For a caller that has read the site's lines of that month already."""
    crawls, credits = _crawls_and_credits(lines)
    billed = [line for line in crawls if not line.terms.free]
    by_model = _grouped(billed, lambda line: line.terms.item)
    *models_yen, credits_yen = apportion([*map(_amount, by_model.values()), _amount(credits)])
    totals = payout_totals(lines)
    return Revenue(
        month=month,
        total_crawls_billed=_quantity(billed),
        free_crawls=_quantity(line for line in crawls if line.terms.free),
        gross_revenue_jpy=totals.gross_yen,
        platform_fee_jpy=totals.fee_yen,
        net_payout_jpy=totals.net_yen,
        credits_jpy=credits_yen,
        exact_gross_revenue_jpy=to_yen(_amount(lines)),
        exact_share_jpy=to_yen(sum(line.share_micro_yen for line in lines)),
        payout_status=Statements(runtime).payout_status(site_id, month),
        payout_date=due_on(month),
        breakdown_by_model={
            model: ModelRevenue(crawls=_quantity(its_lines), revenue_jpy=yen)
            for (model, its_lines), yen in zip(by_model.items(), models_yen, strict=True)
        },
        breakdown_by_day=_days(billed, month),
    )


def not_paying(
    runtime: Runtime, site_id: str, first: date | None = None, last: date | None = None
) -> NotPaying:
    period = period_between(first, last, today=runtime.calendar.day(runtime.clock.now()))
    by_token: dict[str, list[UnpaidDay]] = defaultdict(list)
    for day in Unpaid(runtime).between(site_id, period.first, period.last):
        by_token[day.token].append(day)
    crawlers = [
        UnpaidCrawler(
            user_agent=token,
            company=days[-1].company,
            crawler_model=days[-1].model,
            served=sum(day.served for day in days),
            refused=sum(day.refused for day in days),
            would_have_earned_jpy=to_yen(sum(day.missed_micro_yen for day in days)),
        )
        for token, days in by_token.items()
    ]
    return NotPaying(
        period=period,
        served=sum(crawler.served for crawler in crawlers),
        refused=sum(crawler.refused for crawler in crawlers),
        would_have_earned_jpy=to_yen(
            sum(day.missed_micro_yen for days in by_token.values() for day in days)
        ),
        breakdown_by_crawler=sorted(crawlers, key=lambda each: -each.would_have_earned_jpy),
    )


def period_between(first: date | None, last: date | None, today: date) -> Period:
    first = first or first_day(month_of(min(last or today, today)))
    last = last or last_day(month_of(max(first, today)))
    if first > last:
        raise Invalid(f"the period ends on {last}, before it begins on {first}")
    if len(months_between(first, last)) > MAX_MONTHS:
        raise Invalid(f"a report covers {MAX_MONTHS} months at most")
    return Period(first=first, last=last)


def _days(billed: Sequence[Line], month: str) -> list[DayRevenue]:
    """Every day of the month, after any earlier day that has late crawls."""
    crawls: Counter[date] = Counter()
    gross_micro_yen: Counter[date] = Counter()
    share_micro_yen: Counter[date] = Counter()
    for line in billed:
        for day, count in line.days.items():
            crawls[day] += count
            gross_micro_yen[day] += count * line.terms.price_micro_yen
            share_micro_yen[day] += count * line.terms.share_micro_yen
    own = (first_day(month) + timedelta(days=step) for step in range(last_day(month).day))
    return [
        DayRevenue(
            day=day,
            crawls=crawls[day],
            revenue_jpy=to_yen(gross_micro_yen[day]),
            your_share_jpy=to_yen(share_micro_yen[day]),
        )
        for day in sorted({*own, *crawls})
    ]


def _crawls_and_credits(lines: Sequence[Line]) -> tuple[list[Line], list[Line]]:
    crawls = [line for line in lines if line.terms.source is Source.CRAWL]
    return crawls, [line for line in lines if line.terms.source is Source.CREDIT]


def _grouped(lines: Iterable[Line], name: Callable[[Line], str]) -> dict[str, list[Line]]:
    groups = defaultdict(list)
    for line in sorted(lines, key=name):
        groups[name(line)].append(line)
    return groups


def _quantity(lines: Iterable[Line]) -> int:
    return sum(line.quantity for line in lines)


def _amount(lines: Iterable[Line]) -> int:
    return sum(line.amount_micro_yen for line in lines)
