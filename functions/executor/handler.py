"""From a platform's lane: ask each task's question, and store the answer."""

from sekisho.core.entry import Handler, entry_point
from sekisho.core.runtime import Runtime
from sekisho.feed.executor import Executor


def connect(runtime: Runtime) -> Handler:
    return Executor(runtime).handle


handler = entry_point(connect)
