"""A site's revenue, its set-up and its account."""

from fastapi import APIRouter, Response

from sekisho.api.dashboard.chart import bar_chart
from sekisho.api.dashboard.guards import OPERATOR_ONLY, ApprovedCaller, OwnSite, Visiting
from sekisho.api.downloads import revenue_csv
from sekisho.api.parameters import Month
from sekisho.api.views import site_view
from sekisho.core.calendar import first_day, last_day, month_of
from sekisho.crawl import reports
from sekisho.crawl.onboarding.forms import SiteChange
from sekisho.crawl.onboarding.hosting import has_separate_origin
from sekisho.crawl.onboarding.pacing import Pace, keep_pace
from sekisho.crawl.onboarding.publishers import Publishers
from sekisho.crawl.top_paths import top_paths
from sekisho.ledger.books import Books

router = APIRouter(prefix="/sites/{site_id}")

_TOP_PATHS = 8


@router.get("")
def revenue(visit: Visiting, site: OwnSite, month: Month) -> Response:
    runtime = visit.runtime
    lines = Books(runtime).in_period(month, payee=site.id)
    report = reports.revenue_from(runtime, site.id, month, lines)
    own_days = (each for each in report.breakdown_by_day if month_of(each.day) == month)
    return visit.page(
        "revenue",
        site=site,
        month=month,
        report=report,
        chart=bar_chart({each.day: each.revenue_jpy for each in own_days}),
        paths=top_paths(runtime, month, lines, _TOP_PATHS),
        unpaid=reports.not_paying(runtime, site.id, first_day(month), last_day(month)),
    )


@router.get("/revenue.csv")
def download_revenue(visit: Visiting, site: OwnSite, month: Month) -> Response:
    return visit.reply(revenue_csv(visit.runtime, site, month))


@router.get("/unpaid")
def unpaid(visit: Visiting, site: OwnSite, month: Month) -> Response:
    report = reports.not_paying(visit.runtime, site.id, first_day(month), last_day(month))
    return visit.page("unpaid", site=site, month=month, report=report)


@router.get("/setup")
def setup(visit: Visiting, site: OwnSite) -> Response:
    view = site_view(site, visit.runtime.settings)
    return visit.page("setup", site=site, view=view, has_origin=has_separate_origin(site))


@router.post("/setup/verify")
def verify(visit: Visiting, site: OwnSite) -> Response:
    visit.if_refused(setup, site)
    keep_pace(visit.runtime, Pace.CALLS, site.id)
    Publishers(visit.runtime).verify(site.id)
    return visit.done("verified")


@router.post("/setup/save")
def save_setup(visit: Visiting, site: OwnSite) -> Response:
    visit.if_refused(setup, site)
    change = SiteChange.model_validate(visit.filled("origin", "certificate_validation"))
    Publishers(visit.runtime).edit(site.id, change)
    return visit.done("saved")


@router.get("/account")
def account(visit: Visiting, site: OwnSite) -> Response:
    return visit.page("site_account", site=site)


@router.post("/account/save")
def save_account(visit: Visiting, caller: ApprovedCaller, site: OwnSite) -> Response:
    visit.if_refused(account, site)
    change = SiteChange.model_validate(visit.filled("owner_email", "plan", "site_rps"))
    caller.check_may_send(change)
    Publishers(visit.runtime).edit(site.id, change)
    return visit.done("saved")


@router.post("/account/token")
def replace_token(visit: Visiting, site: OwnSite) -> Response:
    token = Publishers(visit.runtime).replace_token(site.id)
    visit.carry_on_with(token)
    return visit.page("secret", site=site, kind="token", secret=token, onward=visit.here)


@router.post("/account/close")
def close(visit: Visiting, site: OwnSite) -> Response:
    visit.if_refused(account, site)
    Publishers(visit.runtime).close(site.id, by_operator=visit.by_operator)
    return visit.done("closed")


@router.post("/account/activate", dependencies=OPERATOR_ONLY)
def activate(visit: Visiting, site: OwnSite) -> Response:
    visit.if_refused(account, site)
    Publishers(visit.runtime).activate(site.id)
    return visit.done("activated")


@router.post("/account/suspend", dependencies=OPERATOR_ONLY)
def suspend(visit: Visiting, site: OwnSite) -> Response:
    visit.if_refused(account, site)
    Publishers(visit.runtime).suspend(site.id)
    return visit.done("suspended")
