"""Long measurements. docs/benchmarks.md holds their current figures."""
