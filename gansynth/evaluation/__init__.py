"""Judging a generator against real records, beside the Gaussian baseline."""
