"""Numba kernels: arrays in, arrays out; no allocation, no objects, no I/O."""
