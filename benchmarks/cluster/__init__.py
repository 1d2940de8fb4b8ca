"""Benchmarks on clusters that are simulated on one machine: lost processes, machines and slots."""
