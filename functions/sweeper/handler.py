"""Every minute: move on each task that has come to rest."""

from sekisho.core.entry import Handler, entry_point
from sekisho.core.jobs import scheduled
from sekisho.core.runtime import Runtime
from sekisho.feed.sweeper import Sweeper


def connect(runtime: Runtime) -> Handler:
    return scheduled(runtime, "sweeper", Sweeper(runtime).sweep)


handler = entry_point(connect)
