"""Scheduled jobs: each pass that ends well leaves a heartbeat."""

from collections.abc import Callable, Mapping
from typing import Any

from sekisho.core.clock import Deadline, stamp
from sekisho.core.entry import Event, Handler
from sekisho.core.items import Key
from sekisho.core.runtime import Runtime
from sekisho.core.writes import Put

_JOBS = "jobs"
_KEPT_FOR_THE_HEARTBEAT_S = 3


def scheduled(runtime: Runtime, job: str, run: Callable[[Deadline], Mapping[str, Any]]) -> Handler:
    """The handler for one pass of `run`, whose summary is what `sekisho run` prints."""
    table = runtime.table("JOBS_TABLE")

    def handle(_event: Event, deadline: Deadline) -> dict[str, Any]:
        summary = dict(run(deadline.sooner_by(_KEPT_FOR_THE_HEARTBEAT_S)))
        table.write(Put(Key(_JOBS, job), {"succeeded_at": stamp(runtime.clock.now())}))
        runtime.telemetry.count("Heartbeat", Job=job)
        runtime.telemetry.info("job finished", job=job, summary=summary)
        return summary

    return handle


def last_successes(runtime: Runtime) -> dict[str, str]:
    return {item["sk"]: item["succeeded_at"] for item in runtime.table("JOBS_TABLE").query(_JOBS)}
