"""What a warm MCP call adds to its source's time, and how fast stories are archived."""

import json
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from botocore.httpsession import URLLib3Session

from benchmarks.figures import Figure
from functions.stories.handler import connect
from sekisho.core.clock import Clock
from sekisho.core.messages import Reply
from sekisho.core.network import guarded_pool
from sekisho.core.outbound import Outbound
from sekisho.insights.sources.credentials import MetaCredential
from sekisho.insights.tools.catalog import TOOLS
from sekisho.sandbox.samples.meta import SampleMeta
from sekisho.sandbox.serving import serve
from tests.support import insights
from tests.support.clock import InlineExecutor
from tests.support.insights import CAFE, CAFE_ADS, CAFE_SCOPES, CAFE_SITE, Agency, Tenant
from tests.support.world import Deployment, World, paused_stack

ROUNDS = 60
TARGET_MS = 5  # at the usual size, and in proportion above it
SOURCE_S = 0.2
ACCOUNTS, STORIES = 200, 5
SERIAL_ACCOUNTS = 2  # all 200 would take a quarter of an hour


class Pages(NamedTuple):
    request_bodies: list[str]
    reply_kilobytes: float


def measure() -> Iterator[Figure]:
    with paused_stack() as deployment:
        for scale in (1, 10):
            yield from tools(deployment, scale)
        yield from archiving(deployment)


def tools(deployment: Deployment, scale: int) -> Iterator[Figure]:
    """The handler's whole time, its read of the grants included, with sources that take none."""
    deployment.wipe()
    world = World(deployment)
    world.threads = ThreadPoolExecutor
    agency = Agency(world)
    calls = stocked(agency, scale)
    tenant = agency.tenant("cafe", CAFE_SCOPES)
    for number in range(3 * scale - 3):
        agency.grant(
            "cafe", [f"meta_ads:{agency.meta.add_ad_account(f'act_{number + 1}', 'x').id}"]
        )
    for host, sample in list(world.web.hosts.items()):
        world.web.hosts[host] = remembering(sample)

    assert calls.keys() == TOOLS.keys()
    size = "usual size" if scale == 1 else f"{scale} times the size"
    paged = {tool: every_page(tenant, tool, arguments) for tool, arguments in calls.items()}
    with remembered_archive(world):
        times_ms = median_times_ms(tenant, paged)
    for tool, (bodies, kilobytes) in paged.items():
        name = f"{tool}, {size} ({kilobytes:.0f} KB, {len(bodies)} p): added p50"
        yield Figure(name, times_ms[tool], "ms", at_most=TARGET_MS * scale)
    tool = "instagram_stories"
    whole_ms = median_times_ms(tenant, {tool: paged[tool]})[tool]
    yield Figure(f"{tool}, {size}, with the emulator's queries: p50", whole_ms, "ms")


def every_page(tenant: Tenant, tool: str, arguments: dict) -> Pages:
    pages = tenant.pages(tool, **arguments)
    assert not any(page.failed for page in pages), pages
    cursors = [None, *(page["next_cursor"] for page in pages[:-1])]
    bodies = [json.dumps(insights.tool_call(tool, arguments | {"cursor": c})) for c in cursors]
    return Pages(bodies, sum(len(page.text.encode()) for page in pages) / 1000)


def median_times_ms(tenant: Tenant, paged: dict[str, Pages]) -> dict[str, float]:
    """The tools take turns, so that a slow moment of the machine falls on all of them alike."""
    times_ms = defaultdict(list)
    for _ in range(ROUNDS):
        for tool, pages in paged.items():
            began = time.perf_counter()
            for body in pages.request_bodies:
                tenant.post(body)
            times_ms[tool].append((time.perf_counter() - began) * 1000)
    return {tool: statistics.median(times) for tool, times in times_ms.items()}


def stocked(agency: Agency, scale: int) -> dict[str, dict]:
    meta, account = agency.meta, agency.meta.nodes[CAFE]
    for _ in range(25 * scale - 1):
        meta.add_media(account)
    for _ in range(5 * scale - 1):
        meta.add_media(account, "STORY")
    agency.world.invoke("stories")
    meta.nodes[CAFE_ADS].size = 30 * scale
    site = agency.ga4.properties[CAFE_SITE]
    site.rows, site.custom_dimensions = 100 * scale, 100 * scale
    since = {1: "2026-04-15", 10: "2025-07-20"}[scale]
    metrics = ["views", "reach", "likes", "comments", "saved", "shares", "follows", "reposts"]
    more = {
        "instagram_account_insights": {"since": since},
        "instagram_media": {"limit": 100},
        "instagram_media_insights": {"metrics": (metrics * 4)[: 3 * scale]},
        "meta_ads_insights": {"level": "ad"},
        "ga4_report": {"dimensions": ["pagePath"]},
        "ga4_realtime": {"dimensions": ["city"]},
    }
    return {tool: least | more.get(tool, {}) for tool, least in insights.every_call(meta).items()}


def remembering(sample):
    """Works out each reply once, so that the sample's own time is not counted as ours."""
    known = {}

    def app(request):
        if (key := (request.url, request.body)) not in known:
            known[key] = sample(request)
        return Reply(known[key].status, known[key].headers, known[key].body)

    return app


@contextmanager
def remembered_archive(world: World) -> Iterator[None]:
    """The same for the archive's table, which is the source of `instagram_stories`.

    Each query is still built, signed and parsed. The grants are still read from the emulator.
    """
    runtime = world.runtime("mcp")
    table, known = runtime.settings.text("STORIES_TABLE").encode(), {}

    def send(request, **_):
        if table not in request.body:
            return None
        if request.body not in known:
            known[request.body] = URLLib3Session().send(request)
        return known[request.body]

    events = runtime.aws("dynamodb").meta.events
    events.register("before-send.dynamodb.Query", send)
    try:
        yield
    finally:
        events.unregister("before-send.dynamodb.Query", send)


def archiving(deployment: Deployment) -> Iterator[Figure]:
    idle_s = archive_s(deployment, 0, InlineExecutor)
    serial_s = archive_s(deployment, SERIAL_ACCOUNTS, InlineExecutor) - idle_s
    serial_s *= ACCOUNTS / SERIAL_ACCOUNTS
    parallel_s = archive_s(deployment, ACCOUNTS, ThreadPoolExecutor)
    estimated = f"serial time scaled up from {SERIAL_ACCOUNTS} accounts"
    job = f"{ACCOUNTS} accounts of {STORIES} stories"
    yield Figure(f"{job}, serially ({estimated})", serial_s, "s")
    yield Figure(f"{job}, archived", parallel_s, "s")
    yield Figure(
        f"story archive against serial ({estimated})", serial_s / parallel_s, "x", at_least=10
    )


def archive_s(deployment: Deployment, accounts: int, threads) -> float:
    """The real handler, over real sockets, against a Meta that takes 200 ms for every call."""
    deployment.wipe()
    world, clock = World(deployment), Clock()
    world.clock, world.threads, meta = clock, threads, SampleMeta(clock)
    with serve(lambda request: clock.sleep(SOURCE_S) or meta(request)) as meta.url:
        for number in range(accounts):
            account = meta.add_instagram(str(1000 + number), f"account_{number}")
            for _ in range(STORIES):
                meta.add_media(account, "STORY")
        vault = world.runtime("mcp", as_operator=True).vault
        MetaCredential.parse(meta.credentials(), meta.url).store(vault)
        http = Outbound(guarded_pool(allow_loopback=True))
        handle = connect(replace(world.runtime("stories"), http=http))
        began = time.perf_counter()
        summary = handle({}, clock.deadline(900))
        took_s = time.perf_counter() - began
    assert summary["new_files"] == summary["new_readings"] == accounts * STORIES, summary
    return took_s
