"""Designing a study: what a size recovers, and what chosen batches and a pilot save."""
