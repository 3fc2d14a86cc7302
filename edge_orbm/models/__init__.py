"""Models own their arrays, check their input and call kernels."""
