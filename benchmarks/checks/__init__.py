"""Long checks that are not timings. Run one as `python -m benchmarks.checks.NAME`."""
