"""Caps on memory and processor time, under which the fuzzers and the outsized inputs run."""

import re
import resource
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

MEGABYTES = 128  # half of the smallest function's


@contextmanager
def memory_cap(megabytes):
    """Allocating more than this raises `MemoryError`. Only Linux enforces it."""
    before = soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if sys.platform == "linux":
        in_use_kb = re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1]
        soft = int(in_use_kb) * 1024 + megabytes * 2**20
    resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


@contextmanager
def processor_cap(seconds):
    """It counts this process's own time, so a busy machine does not trip it."""

    def fail(*_):
        pytest.fail(f"used more than {seconds} s of processor time")

    before = signal.signal(signal.SIGPROF, fail)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)
