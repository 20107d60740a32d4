"""`meta_ads_insights`."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field

from sekisho.core.errors import Invalid
from sekisho.insights.scopes import Scope, Source, parse_number
from sekisho.insights.sources import meta_ads
from sekisho.insights.sources.exchange import Exchange, Failure, Json, Kind
from sekisho.insights.sources.graph import Graph
from sekisho.insights.sources.meta_ads import Progress
from sekisho.insights.sources.sifting import sift
from sekisho.insights.tools.arguments import (
    TIDY,
    AdAccount,
    Day,
    MetaName,
    MetaNames,
    ObjectId,
    Paged,
    check_order,
)
from sekisho.insights.tools.calls import Call, NotGranted, Page, Tool, time_zone
from sekisho.insights.tools.pages import meta_page

_USUAL_FIELDS = ["account_currency", "impressions", "reach", "clicks", "spend", "actions"]
_ARGUMENTS_OF_A_RUN = {"account_id", "report_run_id", "limit"}
_NOT_READY = "The report is not ready. Wait a little, then call again with next_cursor."


class AdsInsights(Paged):
    account_id: AdAccount
    level: Annotated[Literal["account", "campaign", "adset", "ad"], TIDY] = "account"
    fields: MetaNames | None = Field(
        None,
        min_length=1,
        max_length=100,
        description=f"Ads Insights fields. By default the level's id and name, and "
        f"{', '.join(_USUAL_FIELDS)}.",
    )
    since: Day | None = Field(None, description="The first day, YYYY-MM-DD. Give until too.")
    until: Day | None = Field(None, description="The last day, which is included.")
    date_preset: MetaName | None = Field(
        None, description="In place of dates: yesterday, last_7d, last_30d, last_month, maximum..."
    )
    time_increment: (
        Annotated[str, Field(pattern=r"^([1-9]|[1-8][0-9]|90|monthly|all_days)$"), TIDY] | None
    ) = Field(
        None, description="The days that each row covers: 1 to 90, or monthly. By default all_days."
    )
    breakdowns: MetaNames | None = Field(
        None, description="Such as age, gender, country, publisher_platform, device_platform."
    )
    action_breakdowns: MetaNames | None = Field(
        None, description="How `actions` is split, such as action_type, action_device."
    )
    action_attribution_windows: MetaNames | None = Field(
        None, description="Such as 1d_click, 7d_click, 1d_view."
    )
    filtering: list[dict[Literal["field", "operator", "value"], Any]] | None = Field(
        None, description='Such as [{"field": "campaign.id", "operator": "IN", "value": ["1"]}].'
    )
    sort: MetaName | None = Field(None, description="Such as spend_descending.")
    limit: int = Field(100, ge=1, le=1000, description="The most rows on a page.")
    run_async: bool = Field(False, description="For a large report: have Meta build it first.")
    report_run_id: ObjectId | None = Field(None, description="Read a report that run_async began.")


def _insights(call: Call, given: AdsInsights) -> Page:
    extra = given.model_dump(exclude_defaults=True).keys() - _ARGUMENTS_OF_A_RUN
    if given.report_run_id and extra:
        raise Invalid(f"a report run is already defined; leave out {', '.join(sorted(extra))}")
    parameters = _parameters(given)
    graph = call.sources.graph(call.deadline)
    profile = call.sources.profile(Scope(Source.META_ADS, given.account_id), call.deadline)
    if run := call.place.get("run") or given.report_run_id:
        page = _report_run(call, graph, given, run)
    else:
        page = _report(call, graph, given, parameters)
    return replace(page, content=time_zone(profile(), "timezone_name") | page.content)


def _parameters(given: AdsInsights) -> Json:
    check_order(given.since, given.until)
    if bool(given.since) != bool(given.until) or (given.since and given.date_preset):
        raise Invalid("give both since and until, or date_preset, or none of them")
    return {
        "level": given.level,
        "time_range": given.since and {"since": given.since, "until": given.until},
        "date_preset": given.date_preset,
        "time_increment": given.time_increment,
        "breakdowns": ",".join(given.breakdowns or []),
        "action_breakdowns": ",".join(given.action_breakdowns or []),
        "action_attribution_windows": given.action_attribution_windows,
        "filtering": given.filtering,
        "sort": given.sort and [given.sort],
    }


def _report(call: Call, graph: Graph, given: AdsInsights, parameters: Json) -> Page:
    path = f"/{given.account_id}/insights"
    fields = given.fields or [f"{given.level}_id", f"{given.level}_name", *_USUAL_FIELDS]
    if given.run_async:
        begun = graph.post(path, {"fields": ",".join(fields), **parameters})
        if begun.failure:
            return Page.of([begun])
        run = parse_number(str(begun.body.get("report_run_id")))
        return Page.of([begun], {"run": run}, report_run_id=run, note=_NOT_READY)

    def ask(columns: list[str]) -> Exchange:
        paging = {"limit": given.limit, "after": call.place.get("after")}
        return graph.get(path, {"fields": ",".join(columns), **parameters, **paging})

    def probe(column: str) -> Exchange:
        return graph.get(path, {"fields": column, **parameters, "sort": None, "limit": 1})

    wanted = call.place.get("columns", fields)
    table, columns, refusals = sift(ask, probe, wanted, call.sources.pool)
    page, rest = meta_page(call, table, refusals)
    return Page.of([page, *refusals], rest and rest | {"columns": columns})


def _report_run(call: Call, graph: Graph, given: AdsInsights, run: str) -> Page:
    if not (status := meta_ads.owned_report_run(graph, given.account_id, run)):
        advice = "Give the account that began the run, or begin another: a run lasts 30 days."
        raise NotGranted(f"report run {run} of account {given.account_id}", advice)
    match meta_ads.progress(status.body):
        case Progress.RUNNING:
            return Page.of([status], {"run": run}, report_run_id=run, note=_NOT_READY)
        case Progress.FAILED:
            message = "Meta could not build the report; begin another, narrower if it fails again"
            failure = Failure.of(Kind.SOURCE_UNAVAILABLE, message, status.body)
            return Page.of([replace(status, outcome=failure)], report_run_id=run)
    rows = graph.get(f"/{run}/insights", {"limit": given.limit, "after": call.place.get("after")})
    page, rest = meta_page(call, rows)
    return Page.of([page], rest and rest | {"run": run}, report_run_id=run)


INSIGHTS = Tool(
    "meta_ads_insights",
    "Meta Ads insights",
    "Ads Insights rows of an ad account, by account, campaign, ad set or ad; without dates, for "
    "about the last 30 days. Numbers are strings, and days are the account's. Figures can change "
    "for 28 days.",
    AdsInsights,
    Source.META_ADS,
    _insights,
)
