"""Where a monitor keeps everything. Three arrays, because each argument slows a kernel's call.

`s` holds the scalars. `t` is a table with a column for each channel, and `u` one with a column
for each hidden unit. The values below index them; a snapshot stores them under their names.
"Scaled" is (reading - ORIGIN) * GAIN, in which a channel's spread stays near one.
"""

import numpy as np
from numpy.typing import NDArray

Scalars = NDArray[np.float64]

REGIMES = 24
LEARNING, NORMAL, ALARM, OFF = range(4)  # as in verdict.STATES
FINE, MISSING, STUCK = range(3)  # as in verdict.STATUSES

(
    # Settings
    WIDTH,  # channels
    CAPACITY,  # neurons at most
    USE_CD,
    SENSITIVITY,
    PAUSED,
    GATE,  # the channel that says whether the asset runs, or -1
    GATE_LOW,
    GATE_HIGH,
    GATE_INSIDE,  # whether it runs inside those bounds or outside them
    # Counts
    SAMPLES,
    LEARNED,
    LEARN_UNTIL,  # rows are studied, that is learned whatever their score, up to this LEARNED
    STUDIED,
    READY,  # whether the learning period is over; studying after it is an operator's `accept`
    NEURONS,
    REGIME_COUNT,
    # Learned
    MASS,  # the total weight of the rows in the network
    LEFTOVER,  # variance a channel that the neurons do not reconstruct
    USUAL_DISTANCE,  # from a row to its regime,
    JITTER,  # and to the next row
    UNREST,  # novelty that no regime has been grown for yet
    PRICE,  # what merging two regimes has lately cost
    PARKS,  # whether whole rows are known to repeat
    LIVELINESS,  # the usual noise of a row's regime, as a share of the network's
    CALIBRATED,  # the total weight of the rows behind the spreads and the threshold
    USUAL_ENERGY,
    SCORE_MEAN,  # raw
    SCORE_TAIL,  # the mean square of the relative excess over that
    THRESHOLD,
    TENDING_DUE,
    TENDED,
    # The present recording
    RUNNING,
    STILL,  # rows for which no channel has changed
    STREAK,  # rows that have spoken for raising, or for clearing
    RAISED,
    # The latest row
    STATE,
    SCORE,
    TOP,
    ENERGY,  # the free energy of QUICK_OFFSET, for each channel
    STRETCH,  # of NOISE, for its distance from its regime
    NEAREST,  # regime
    SCALAR_COUNT,
) = range(42)  # as many as there are names

(
    # Learned of each channel by itself
    ORIGIN,
    GAIN,
    SEEN,  # readings
    LAST,
    LOW,
    HIGH,
    WILD_VALUE,
    WILD_RUN,
    SENTINEL,  # the value that it most often jumps out to, such as -9999
    VOTES,  # for that value, less those for any other; infinite once it is accepted as dead
    RESOLUTION,  # the smallest step
    STRIDE,  # the largest, from one row to the next
    RISES,
    FALLS,
    AVERAGE,  # scaled
    VARIANCE,  # scaled
    FLOOR,  # scaled; a deviation this small is never surprising
    USED,  # 0 for a counter, and for a channel not yet seen
    REST,  # the value at which it has stayed longest
    REST_RUN,
    LONGEST_RUN,  # at any other value
    STUCK_AFTER,
    # Learned of the channels together, all scaled
    BIAS,  # the visible units' bias
    RIDGE,  # noise variance put into the network so far, times MASS
    PRECISION,  # the diagonal of the network's inverse covariance
    SPREAD,  # the variance of the surprise, then of its two averages
    SPREAD_QUICK,
    SPREAD_SLOW,
    SPREAD_BAND,  # of the difference between those two
    BEFORE,  # the row studied last
    # The present recording
    PREVIOUS,
    RUN,  # rows for which the reading has not changed
    SURPRISE,  # each deviation, over the root of its NOISE
    QUICK,  # averages of that
    SLOW,
    SHAKE_QUICK,  # averages of the normalised square of the surprise, less one
    SHAKE,
    QUICK_OFFSET,  # averages of OFFSET and EVIDENCE
    QUICK_EVIDENCE,
    EMPHASIS,  # its weight in the score; not positive if it was not judged on the last row
    # The latest row
    X,
    EXPECTED,
    BLAME,
    STATUS,
    NOISE,  # the variance that its regime allows each deviation
    # Scratch
    INPUT,  # X on its way in
    HELD,
    Z,  # the row, scaled
    JUMP,  # from the previous reading
    LEAPS,  # 1 where that is far more than the channel ever moved
    TAKEN,  # 1 where Z is a reading to learn from
    WATCHED,  # 1 where Z is a reading to be judged
    SAY,  # in choosing the regime
    CENTRE,
    OFFSET,  # Z - CENTRE, with missing values filled in
    EVIDENCE,
    RESIZE,
    VISIBLE,
    RESIDUAL,
    RESPONSE,
    DIRECTION,
    SPARE,
    # Blocks of rows: a row for each regime twice, then one for each neuron
    CENTRES,
) = range(63)
NOISES = CENTRES + REGIMES
WEIGHTS = NOISES + REGIMES

(
    VISITS,  # rows in each regime
    OWED,  # rows of drift that it has not followed yet
    # Scratch
    DISTANCE,
    MIX,
    HIDDEN,
    HIDDEN_GAIN,
    HIDDEN_SPARE,
    # A row for each neuron: the P of recursive least squares
    COVARIANCE,
) = range(8)
