"""Long-running measurements. Their results are in docs/benchmarks.md and docs/speed.md."""
