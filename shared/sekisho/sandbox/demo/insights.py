"""An agency's client reads its own accounts over MCP, and nobody else's."""

import asyncio
import json
from collections.abc import Callable, Coroutine
from typing import Any

from mcp import Client
from mcp_types import TextContent

from sekisho.core.clock import Clock
from sekisho.core.errors import Unavailable
from sekisho.insights.administration import Administration
from sekisho.insights.sources.credentials import GoogleCredential, MetaCredential
from sekisho.sandbox.demo.stage import Stage
from sekisho.sandbox.samples.ga4 import Property, SampleGa4
from sekisho.sandbox.samples.graph_rules import GraphError
from sekisho.sandbox.samples.meta import SampleMeta

_CAFE, _OTHER = "17841400000000001", "17841400000000002"
_ADS, _SITE = "act_200000001", "300000001"


def play(stage: Stage) -> None:
    stage.heading("Insights: raw Instagram, Meta Ads and GA4 values over MCP (sample data)")
    administration = Administration(stage.sandbox.stack)
    _connect_samples(stage, administration)
    url = administration.issue_url("sample-cafe")["url"]
    administration.grant("sample-cafe", [f"instagram:{_CAFE}", f"meta_ads:{_ADS}", f"ga4:{_SITE}"])
    stage.invite(f"The client's URL: {url}")

    run = stage.sandbox.stack.invoke("stories", {"manual": True})
    _expect(run["stories"] >= 2 and run["failed_accounts"] == [_OTHER], "the story run", run)
    stage.say(f"Archived {run['stories']} stories. Meta refused {_OTHER}, which stopped no other.")
    stage.table(["tool", "what came back"], asyncio.run(_as_the_client(url)))


def _connect_samples(stage: Stage, administration: Administration) -> None:
    meta, ga4 = SampleMeta(Clock()), SampleGa4(Clock())
    meta.url, ga4.url = stage.serve(meta), stage.serve(ga4)
    cafe = meta.add_instagram(_CAFE, "sample_cafe")
    for kind in ("FEED", "REELS", "STORY", "STORY"):
        meta.add_media(cafe, kind)
    meta.add_instagram(_OTHER, "sample_salon")
    meta.faults[f"/{_OTHER}/stories"] = GraphError(10, "Application does not have permission")
    meta.add_ad_account(_ADS, "Sample Cafe")
    ga4.properties[_SITE] = Property("Sample Cafe's site")
    administration.store(MetaCredential.parse(meta.credentials(), meta.url))
    administration.store(GoogleCredential.parse(ga4.credentials(), ga4.url))


async def _as_the_client(url: str) -> list[list[object]]:
    rows: list[list[object]] = []
    async with Client(url) as client:

        async def ask(tool: str, summarize: Callable[[Any], str], **arguments: object) -> Any:
            (content,) = (await client.call_tool(tool, arguments)).content
            reply = json.loads(content.text) if isinstance(content, TextContent) else {}
            try:
                rows.append([tool, summarize(reply)])
            except LookupError:
                raise Unavailable(f"{tool} answered {reply}") from None
            return reply

        await _questions(ask)
    return rows


async def _questions(ask: Callable[..., Coroutine[Any, Any, Any]]) -> None:
    seen = await ask("list_accounts", lambda reply: ", ".join(a["id"] for a in reply["accounts"]))
    _expect(len(seen["accounts"]) == 3, "list_accounts", seen)
    metrics = ["reach", "impressions"]
    await ask("instagram_account_insights", _reach, account_id=_CAFE, metrics=metrics)
    await ask("instagram_stories", _archive, account_id=_CAFE)
    await ask("meta_ads_insights", _spend, account_id=_ADS, date_preset="last_7d")
    await ask("ga4_report", _users, property_id=_SITE)
    refused = await ask(
        "instagram_media", lambda reply: reply["error"]["message"], account_id=_OTHER
    )
    _expect(refused["error"]["kind"] == "not_granted", "another client's account", refused)


def _reach(reply: Any) -> str:
    reach, retired = reply["results"]
    value = reach["response"]["data"][0]["total_value"]["value"]
    return f"reach {value}; the retired metric impressions: {retired['error']['kind']}"


def _archive(reply: Any) -> str:
    stored = [story["files"]["media"]["content_type"] for story in reply["stories"]]
    return f"{len(stored)} stories with their {stored[0]} files; run {reply['runs'][0]['status']}"


def _spend(reply: Any) -> str:
    row = reply["results"][0]["response"]["data"][0]
    return f'spend "{row["spend"]}" {row["account_currency"]}, days in {reply["time_zone"]}'


def _users(reply: Any) -> str:
    report = reply["results"][0]["response"]
    value = report["rows"][0]["metricValues"][0]["value"]
    withheld = report["metadata"]["subjectToThresholding"]
    return f'activeUsers "{value}", subjectToThresholding {json.dumps(withheld)}'


def _expect(holds: bool, what: str, found: object) -> None:
    if not holds:
        raise Unavailable(f"{what} went wrong: {found}")
