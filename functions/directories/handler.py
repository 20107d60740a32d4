"""Every five minutes: fetch the Web Bot Auth key directories that companies have registered."""

from sekisho.core.entry import Handler, entry_point
from sekisho.core.jobs import scheduled
from sekisho.core.runtime import Runtime
from sekisho.crawl.onboarding.directories import Directories


def connect(runtime: Runtime) -> Handler:
    return scheduled(runtime, "directories", Directories(runtime).refresh_all)


handler = entry_point(connect)
