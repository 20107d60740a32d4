"""When called: deliver a partner's results, and bill the answers that it accepts."""

from sekisho.core.entry import Handler, entry_point
from sekisho.core.runtime import Runtime
from sekisho.feed.courier import Courier


def connect(runtime: Runtime) -> Handler:
    return Courier(runtime).handle


handler = entry_point(connect)
