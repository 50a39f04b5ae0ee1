"""Sampling error, on arrays: the one layer under `Fit`, `Comparison` and the studies."""
