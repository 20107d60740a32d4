"""Every minute: pull tasks from each partner's gateway."""

from functools import partial

from sekisho.core.entry import Handler, entry_point
from sekisho.core.jobs import scheduled
from sekisho.core.runtime import Runtime
from sekisho.feed.poller import Poller


def connect(runtime: Runtime) -> Handler:
    poller = Poller(runtime)
    on_schedule = scheduled(runtime, "poller", partial(poller.poll, linger=True))
    by_hand = scheduled(runtime, "poller", partial(poller.poll, linger=False))
    return lambda event, until: (by_hand if event.get("manual") else on_schedule)(event, until)


handler = entry_point(connect)
