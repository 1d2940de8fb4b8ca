"""Benchmarks of the multiview network: real images, pretrained weights and speed."""
