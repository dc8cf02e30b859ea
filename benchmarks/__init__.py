"""Timings of every public feature. Run ``python -m benchmarks --help``."""
