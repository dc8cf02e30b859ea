"""The space-time model: its kernels, background, likelihood and simulators."""
