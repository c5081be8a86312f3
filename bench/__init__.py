"""Benchmarks: each prints ratios measured side by side in one run, against the fake model."""
