"""The handler gets one core, as on Lambda, and the servers that it calls get another."""

import os


def keep_to_core(place: int) -> None:
    """For this thread and those that it starts. Only Linux offers it."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[place]})
