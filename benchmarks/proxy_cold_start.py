"""The proxy's init phase, imports and clients, beside the inline recipe's."""

import statistics
import subprocess
import sys
from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.gateway.driver import INLINE, PROXY, environment
from benchmarks.gateway.standins import standins

_RUNS = 7
_TIMED = "import time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"


def measure() -> Iterator[Figure]:
    with standins() as address:
        pairs = [(_init_ms(address, PROXY), _init_ms(address, INLINE)) for _ in range(_RUNS)]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    yield Figure("proxy cold start", ours, "ms")
    yield Figure("inline recipe's cold start", theirs, "ms")
    yield Figure("proxy cold start over the inline recipe's", ours / theirs, "x", at_most=0.5)


def _init_ms(address: str, module: str) -> float:
    command = [sys.executable, "-c", _TIMED.format(module)]
    return float(subprocess.check_output(command, env=environment(address, module))) * 1000
