"""Averages over the latest rows, which show faults too small to see in one, and end with them."""

from typing import Any

import numpy as np

from edge_orbm.kernels.jit import Floats, inline
from edge_orbm.kernels.lanes import blocks, fill, maximum, minimum, sqrt, total, where
from edge_orbm.kernels.layer import flushed
from edge_orbm.kernels.monitor import layout as at
from edge_orbm.kernels.monitor import tuning
from edge_orbm.kernels.monitor.layout import Scalars


@inline
def smooth_surprise(t: Floats, c: Any, now: Any) -> tuple[Any, Any]:
    """Two averages of the surprise, which start anew when it shows that a fault is over.

    They keep its sign, so a small bias adds up and noise cancels.
    """
    quick, slow = t[at.QUICK, c], t[at.SLOW, c]
    slack = sqrt(t[at.SPREAD, c]) * tuning.SLACK
    over = abs(quick) > abs(now) * tuning.SLACK_SHARE + slack
    reach, t[at.SURPRISE, c] = abs(t[at.SURPRISE, c]) + slack, now
    now = minimum(maximum(now, -reach), reach)  # one wild reading alone leaves no trace
    quick, slow = where(over, 0, quick), where(over, 0, slow)
    t[at.QUICK, c] = quick = flushed(quick + (now - quick) * tuning.QUICK_RATE)
    bound = abs(quick) + sqrt(t[at.SPREAD_QUICK, c]) * tuning.SLOW_SLACK
    slow = minimum(maximum(slow + (now - slow) * tuning.SLOW_RATE, -bound), bound)
    t[at.SLOW, c] = flushed(slow)
    return quick, slow


@inline
def smooth_shake(t: Floats, c: Any, square: Any) -> Any:
    """The average square, for faults that shake a channel and do not shift it. Usually 1."""
    excess = minimum(square, tuning.SHAKE_CLIP) - 1
    quick = flushed(t[at.SHAKE_QUICK, c] + (excess - t[at.SHAKE_QUICK, c]) * tuning.QUICK_RATE)
    slow = t[at.SHAKE, c] + (excess - t[at.SHAKE, c]) * tuning.SHAKE_RATE
    slow = flushed(minimum(slow, (quick + 1) * tuning.SHAKE_SLACK))
    t[at.SHAKE_QUICK, c], t[at.SHAKE, c] = quick, slow
    return slow + 1


@inline
def smooth_energy(t: Floats, c: Any, scale: float) -> Any:
    """Each channel's part in the free energy of the average row.

    Channels that move together explain each other, so only this shows that they all have moved.
    """
    weight = t[at.WATCHED, c] * scale
    offset, evidence = t[at.QUICK_OFFSET, c], t[at.QUICK_EVIDENCE, c]
    offset = flushed(offset + (t[at.OFFSET, c] * weight - offset) * tuning.QUICK_RATE)
    evidence = flushed(evidence + (t[at.EVIDENCE, c] * weight - evidence) * tuning.QUICK_RATE)
    t[at.QUICK_OFFSET, c], t[at.QUICK_EVIDENCE, c] = offset, evidence
    return offset * evidence


@inline
def energy_scale(s: Scalars, t: Floats, channels: float) -> Any:
    """What a row counts for in that average: less in a noisy regime, and little if it is wild."""
    energy = noise = fill(0)
    for c in blocks(t.shape[1]):
        energy += t[at.OFFSET, c] * t[at.EVIDENCE, c] * t[at.WATCHED, c]
        noise += t[at.NOISE, c] * t[at.PRECISION, c] * t[at.WATCHED, c]
    allowed = max(total(noise) * s[at.STRETCH], total(energy) / tuning.ENERGY_CLIP)
    return np.sqrt(channels / max(allowed, tuning.NOISE_PRIOR))
