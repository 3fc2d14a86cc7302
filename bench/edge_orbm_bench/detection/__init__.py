"""Fault detection on public data: one set of defaults, with the peers beside it."""
