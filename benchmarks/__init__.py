"""Long measurements. The benchmark pages in docs/ hold their current figures."""
