"""Saves every live Instagram story before it vanishes."""

from functools import partial

from sekisho.core.entry import Handler, entry_point
from sekisho.core.jobs import scheduled
from sekisho.core.runtime import Runtime
from sekisho.insights.grants import Grants
from sekisho.insights.scopes import Source
from sekisho.insights.stories.collector import collect


def connect(runtime: Runtime) -> Handler:
    granted = partial(Grants(runtime).named_accounts, Source.INSTAGRAM)
    return scheduled(runtime, "stories", partial(collect, runtime, granted))


handler = entry_point(connect)
