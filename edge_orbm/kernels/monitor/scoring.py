"""From each channel's deviation to its score, in three ways. Whichever is highest counts.

Lasting: the deviation, averaged with its sign, so that a small bias adds up and noise cancels.
Sudden: its change from a moment ago, which shows even where it drifts widely.
Checks: a channel far beyond its known range, or far noisier than it ever was.
"""

from typing import Any

import numpy as np

from edge_orbm.kernels.jit import inline
from edge_orbm.kernels.lanes import fill, largest, maximum, minimum, sqrt, total, where
from edge_orbm.kernels.layer import flushed
from edge_orbm.kernels.monitor.constants import (
    CLEAR_BELOW,
    CLIP,
    LIMIT,
    MARGIN,
    MISMATCH,
    QUICK,
    RIDGE,
    SHAKE,
    SLACK,
    SLOW,
)
from edge_orbm.kernels.monitor.readings import within
from edge_orbm.kernels.monitor.view import View, channels


@inline
def score_channels(m: View) -> None:
    """Set `own_score`, and the raw scores of the channels that are not blamed yet."""
    trusted = count = fill(0)
    for c in channels(m):
        trusted += m.trusted[c]
        count += m.watched[c] * m.judged[c]
    # When a channel comes or goes, what is expected of the others jumps. That is nothing sudden.
    shifted = abs(fill(total(trusted) - m.trusted_before)) > 0
    # A start is a move from a rest that was not seen, and so some channels are late at first.
    starts = m.gated * (m.trusted_before == 0)
    if starts:
        m.started_at = m.learned
    m.trusted_before = total(trusted)
    share = np.float32(1) / max(total(count), np.float32(1))

    lasting = sudden = worst_lasting = worst_sudden = fill(0)
    for c in channels(m):
        _weigh(m, c, shifted, starts)
        own_lasting = where(m.blamed[c] > 0, 0, m.lasting[c])
        own_sudden = where(m.blamed[c] > 0, 0, m.jolt[c])
        lasting, worst_lasting = lasting + own_lasting, maximum(worst_lasting, own_lasting)
        sudden, worst_sudden = sudden + own_sudden, maximum(worst_sudden, own_sudden)
    # A channel's own square plus the mean of all, which finds faults that are spread thinly.
    mean_lasting, mean_sudden = total(lasting) * share, total(sudden) * share
    m.lasting_rest = largest(worst_lasting) + mean_lasting
    m.sudden_rest = largest(worst_sudden) + mean_sudden
    per_lasting, per_sudden = m.sensitivity / m.threshold, m.sensitivity / m.sudden_threshold
    for c in channels(m):
        weight = where(m.blamed[c] > 0, 1 + share, 1)  # it was left out of the mean
        statistical = maximum(
            (m.lasting[c] * weight + mean_lasting) * per_lasting,
            (m.jolt[c] * weight + mean_sudden) * per_sudden,
        )
        m.own_score[c] = maximum(statistical * m.watched[c] * m.judged[c], m.check[c])


@inline
def _weigh(m: View, c: Any, shifted: Any, starts: float) -> None:
    watched, weight = m.watched[c], m.watched[c] * m.judged[c]
    m.noise[c] += 1 / m.precision[c]
    inverse = 1 / sqrt(m.noise[c])
    now, floor = flushed(m.deviation[c] * inverse), m.floor[c] * inverse * inverse
    slack = sqrt(m.spread[c] + floor) * SLACK
    # A fault that has ended must leave no tail.
    over = maximum(abs(m.quick[c]), abs(m.anchor[c])) > MARGIN * abs(now) + slack
    rate = np.float32(1 / (QUICK * m.pace))
    # When the machine moves, some channels follow sooner than others.
    likely = m.likely[c]
    m.move[c] = move = where(shifted, m.start_move[c] * starts, flushed(likely - m.outlook[c]))
    m.outlook[c] = likely - move * (1 - 1 / (SLOW * m.pace))
    moved, least = move * move * inverse * inverse, floor + RIDGE * inverse * inverse

    fed = within(now, abs(m.surprise[c]) + slack)  # one wild reading alone leaves no trace
    quick, slow = where(over, 0, m.quick[c]), where(over, 0, m.slow[c])
    m.quick[c] = quick = flushed(quick + (fed - quick) * rate)
    slow += (fed - slow) * (1 / (SLOW * m.pace))
    m.slow[c] = slow = flushed(within(slow, abs(quick) + sqrt(m.spread_quick[c]) * SLACK))
    lateness = m.lateness[c] + m.held[c] * MISMATCH  # a held value has yet to hear of the move
    m.held[c] = fill(0)
    late = least + where(m.blamed[c] > 0, 0, moved * lateness)  # a move clears no alarm
    lasting = quick * quick / (m.spread_quick[c] + late) + slow * slow / (m.spread_slow[c] + late)
    m.lasting[c] = lasting * weight

    anew = over | (shifted & (m.blamed[c] == 0))
    anchor = where(anew, now, m.anchor[c])
    m.sudden[c] = sudden = (now - anchor) * watched
    m.anchor[c] = flushed(anchor + (fed - anchor) * watched * rate)
    jolt = sudden * sudden / (m.spread_sudden[c] + least + moved * MISMATCH)
    m.jolt[c] = minimum(jolt, LIMIT * CLIP) * weight  # beyond that, `move` is mostly rounding

    # A sensor's noise shows both in its deviation and in the bends of its reading. The one also has
    # the noise of the prediction, and the other the moves of the machine, so the smaller counts.
    m.step[c] = step = minimum(abs(now - m.surprise[c]) / inverse, abs(m.bend[c]))
    m.surprise[c], m.clarity[c] = now, minimum(2 * inverse / sqrt(m.precision[c]), 1)
    excess = minimum(step * step / (m.spread_step[c] + m.floor[c] * (1 / 2)), SHAKE) - 1
    m.shake_quick[c] = flushed(m.shake_quick[c] + (excess - m.shake_quick[c]) * watched * rate)
    shake = m.shake[c] + (excess - m.shake[c]) * watched * (1 / (2 * SLOW * m.pace))
    m.shake[c] = shake = flushed(minimum(shake, maximum(m.shake_quick[c] * SLACK + 1, 0)))

    # Healthy rows often go a little way towards these limits, so they say nothing until close.
    beyond = m.beyond[c] * m.beyond[c] / m.allowance[c]
    check = maximum(shake * watched / m.shake_limit[c], beyond) * m.judged[c]
    check *= m.sensitivity * m.ready
    m.check[c] = where(check >= CLEAR_BELOW, check, 0)
