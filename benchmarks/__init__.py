"""Timings. Each script's `--help` says what it measures, and docs/performance.md has the results."""
