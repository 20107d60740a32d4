"""How much is unfinished, counted from the index."""

from typing import NamedTuple

from sekisho.core.runtime import Runtime
from sekisho.feed.allowlist import Allowlist
from sekisho.feed.states import Phase
from sekisho.feed.tasks import Tasks


class Standing(NamedTuple):
    partner: str
    polled: bool
    backlog: int
    in_doubt: int


def standings(runtime: Runtime) -> list[Standing]:
    tasks = Tasks(runtime)
    return [
        Standing(name, polled, tasks.backlog(name).total(), tasks.count(Phase.DOUBT, name))
        for name, polled, *_ in Allowlist(runtime).listings()
    ]
