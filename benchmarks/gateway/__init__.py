"""The parts of the proxy benchmarks: stand-ins for what a proxy calls, and its rivals."""
