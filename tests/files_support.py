"""A small simulated pump, saved as CSV."""

import numpy as np
import polars as pl

CHANNELS = ["rpm", "flow", "oil", "amps"]


def pump(count, seed=0):
    random = np.random.default_rng(seed)
    load = np.sin(np.arange(count) / 20)[:, None]
    noise = random.normal(0, 0.02, (count, 4))
    return np.float32([2400, 50, 80, 12] + (load + noise) * [300, 10, 5, 3])


def faulty():
    rows = pump(1000, seed=9)
    rows[400:700, 2] += 8
    return rows


def save(path, rows, time=None, channels=CHANNELS):
    frame = pl.DataFrame(rows, channels, orient="row")
    if time is not None:
        frame.insert_column(0, pl.Series("time", time))
    frame.fill_nan(None).write_csv(path)
    return path
