"""What a stack with no partner, site, key or tenant costs for a month, at list prices.

Each scheduled job runs in this process, and its counted calls are multiplied by its schedule. It
lives for its waits on the fake clock and an assumed time for its calls. Everything else is counted
from the template. No free tier is deducted.
"""

import re
from collections import Counter
from collections.abc import Iterator

from benchmarks.aws_costs import (
    IDLE_POLLS_A_MINUTE,
    Meter,
    calls_usd,
    idle_world,
    lambda_usd,
    logs_usd,
)
from benchmarks.figures import Figure
from sekisho.sandbox.deploy import read_template
from tests.support.crawl import FakeLogs
from tests.support.world import World

MINUTES = 30 * 24 * 60
JOB_CALLS_S = 0.5  # assumed, since only AWS could show it
USD_PER_MILLION_SCHEDULED = 1.00
USD_A_MONTH = {"secret": 0.40, "alarm metric": 0.10, "custom metric": 0.30, "dashboard": 3.00}

_MINUTES_IN = {"minute": 1, "hour": 60, "day": 24 * 60}


def measure() -> Iterator[Figure]:
    template = read_template()
    runs = _runs_a_month(template)
    with idle_world() as world:
        units, seconds, metrics = _jobs(world, runs)
        time_usd = lambda_usd(world, seconds)
    polls = len(_of_type(template, "Lambda::EventSourceMapping")) * IDLE_POLLS_A_MINUTE * MINUTES
    counts = {
        "secret": len(_of_type(template, "SecretsManager::Secret")),
        "alarm metric": sum(map(_metrics_watched, _of_type(template, "CloudWatch::Alarm"))),
        "custom metric": len(metrics),
        "dashboard": len(_of_type(template, "CloudWatch::Dashboard")),
    }
    scheduler_usd = sum(runs.values()) * USD_PER_MILLION_SCHEDULED / 1e6
    costs_usd = {
        "jobs' schedules and calls": scheduler_usd + calls_usd(units, fair_queues=False),
        "jobs' Lambda time": time_usd,
        "jobs' logs": logs_usd(units),
        "polling of empty queues": calls_usd({"sqs": polls}, fair_queues=False),
        **{f"{name}s ({count})": count * USD_A_MONTH[name] for name, count in counts.items()},
    }
    for name, usd in costs_usd.items():
        yield Figure(f"idle: {name}", usd, "USD")
    yield Figure("idle: a month of an empty stack", sum(costs_usd.values()), "USD")


def _of_type(template: dict, kind: str) -> list[dict]:
    resources = template["Resources"].values()
    return [each["Properties"] for each in resources if each["Type"] == f"AWS::{kind}"]


def _runs_a_month(template: dict) -> dict[str, float]:
    runs = {}
    for function in _of_type(template, "Serverless::Function"):
        for event in function.get("Events", {}).values():
            schedule = event["Properties"]["ScheduleExpression"]
            if isinstance(schedule, dict):
                schedule = template["Parameters"][schedule["Ref"]]["Default"]
            count, unit = re.fullmatch(r"rate\((\d+) (\w+?)s?\)", schedule).groups()
            runs[function["CodeUri"].split("/")[1]] = MINUTES / int(count) / _MINUTES_IN[unit]
    return runs


def _jobs(world: World, runs: dict[str, float]) -> tuple[Counter[str], dict[str, float], set]:
    """A month's units, each job's seconds, and the metrics that they emit."""
    world.clients["logs"] = FakeLogs(world)
    meter, units, seconds, metrics = Meter(world), Counter[str](), {}, set()
    for job, count in runs.items():
        world.invoke(job)  # a first run does things that later ones need not
        meter.take(invocations=0)
        began = world.clock.time()
        world.invoke(job)
        seconds[job] = count * (world.clock.time() - began + JOB_CALLS_S)
        for line in world.telemetry.metric_lines():
            (emitted,) = line["_aws"]["CloudWatchMetrics"]
            dimensions = tuple(line[name] for name in emitted["Dimensions"][0])
            metrics |= {(metric["Name"], dimensions) for metric in emitted["Metrics"]}
        units.update({kind: count * used for kind, used in meter.take(invocations=1).items()})
    return units, seconds, metrics


def _metrics_watched(alarm: dict) -> int:
    return sum("MetricStat" in each for each in alarm.get("Metrics", [])) or 1
