"""Compiled kernels; their sources are in ext/."""
