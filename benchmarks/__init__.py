"""Benchmarks, run by `python -m benchmarks`. Their figures are in docs/performance.md."""
