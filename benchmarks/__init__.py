"""Benchmarks. Each module with a `measure()` yields `Figure`s, and `make bench` runs them all."""
