"""Rows that an operator has vouched for, as the monitor sees them afresh."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edge_orbm.kernels.library import step
from edge_orbm.kernels.monitor.constants import FEW, RAISE, SLACK
from edge_orbm.kernels.monitor.state import CONTACT, RECORDING
from edge_orbm.kernels.padding import Floats
from edge_orbm.medians import finite_median
from edge_orbm.models.monitor.memory import Doubles, Memory

Mask = NDArray[np.bool_]


def replay(
    memory: Memory,
    rows: Floats,
    names: Sequence[str],
    undone: Doubles | float = 0.0,
    blamed: Mask | bool = False,
) -> Doubles:
    """These fields after each row, on a copy that starts from a neutral state. `blamed` stay so."""
    m = memory.copy()
    m.forget(RECORDING, CONTACT)
    m.paused, m.gated, m.undone = True, False, undone
    incoming, fields = m.incoming, [getattr(m, name) for name in names]
    values = np.empty((len(names), *rows.shape))
    for at, incoming[:] in enumerate(rows):
        m.blamed[blamed] = FEW
        step.step_one(m.array)
        values[:, at] = fields
    return values


def without_spikes(rows: Floats) -> Floats:
    """A wild reading that is too brief to raise an alarm is no part of one, and becomes missing."""
    rows = np.where(np.isfinite(rows), rows, np.nan)
    windows = sliding_window_view(rows, min(2 * int(RAISE) - 1, len(rows)), axis=0)
    medians = finite_median(np.moveaxis(windows, -1, 0))
    low, high = np.fmin.reduce(medians, dtype=float), np.fmax.reduce(medians)
    steps = np.ma.masked_invalid(abs(np.diff(rows.astype(float), axis=0, prepend=np.nan)))
    reach = high - low + SLACK * np.ma.median(steps, 0).filled(0)  # type: ignore[no-untyped-call]
    return np.where((rows < low - reach) | (rows > high + reach), np.nan, rows).astype(np.float32)
