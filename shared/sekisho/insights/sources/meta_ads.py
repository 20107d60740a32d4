"""Meta's ad accounts and their report runs."""

from collections.abc import Iterator
from enum import Enum, auto

from sekisho.insights.sources.exchange import REFUSALS, Exchange, Json
from sekisho.insights.sources.graph import Graph

_ACCOUNT_FIELDS = "id,name,currency,timezone_name"


class Progress(Enum):
    RUNNING = auto()
    READY = auto()
    FAILED = auto()


def accounts(graph: Graph) -> Iterator[tuple[str, Json]]:
    """Raises `SourceError`."""
    return ((str(row["id"]), row) for row in graph.every("/me/adaccounts", _ACCOUNT_FIELDS))


def profile(graph: Graph, account: str) -> Exchange:
    return graph.get(f"/{account}", {"fields": _ACCOUNT_FIELDS})


def owned_report_run(graph: Graph, account: str, run: str) -> Exchange | None:
    """The run's status, if it is shown to be the account's. Raises `SourceError`."""
    status = graph.get(f"/{run}", {})
    if status.failed_with(*REFUSALS):
        return None
    owner = str(status.body.get("account_id", "")).removeprefix("act_")
    return status if f"act_{owner}" == account else None


def progress(status: Json) -> Progress:
    """Meta can say that a job is complete before it says 100 percent; only both mean ready."""
    state = status.get("async_status")
    if state in ("Job Failed", "Job Skipped"):
        return Progress.FAILED
    done = state == "Job Completed" and status.get("async_percent_completion", 100) == 100
    return Progress.READY if done else Progress.RUNNING
