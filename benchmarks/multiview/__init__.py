"""Benchmarks of the multiview network: its paper's tables, real images, weights and speed."""
