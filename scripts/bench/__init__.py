"""The sections of scripts/benchmark.py. Each yields the rows of its table."""
