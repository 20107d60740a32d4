"""Waiting for a live stack."""

import time


def eventually(probe, timeout_s=60):
    """The first true value that `probe` returns."""
    give_up_at = time.monotonic() + timeout_s
    while not (value := probe()):
        assert time.monotonic() < give_up_at, f"still {value!r} after {timeout_s} s"
        time.sleep(0.1)
    return value
