"""All that a monitor remembers, as one table.

Its memory, what a restart forgets, snapshots, merging and the exported graph's state are all
derived from this. Kernels read a field as `m.name` (see `view.py`), and so does Python (`Memory`).
A reading is scaled as (reading - origin) * gain.
"""

from collections.abc import Iterator
from enum import Enum, IntEnum, auto
from math import inf, nan
from typing import Any, NamedTuple

from edge_orbm.kernels.monitor.constants import REGIMES
from edge_orbm.kernels.padding import padded

LEARNING, NORMAL, ALARM, OFF = range(4)  # as in verdict.STATES
FINE, MISSING, STUCK = range(3)  # as in verdict.STATUSES
BEHAVIOUR_FLAG, STUCK_FLAG, RED_LINE_FLAG, SILENT_FLAG = 1, 2, 4, 8  # as in verdict.Flag
JUDGED, CONTEXT, ANGLE, LEFT_OUT = range(4)  # as in verdict.ROLES
HALF_TURN, TURN = 180.0, 360.0
GOLDEN_RATIO = (1 + 5**0.5) / 2  # its multiples are spread evenly, and in step with no period
BINS = 96  # of a histogram of scores, from 1 upwards
_SPREAD_OF = ("", "_quick", "_slow", "_sudden", "_step", "_beyond", "_shake")
LATEST, SHIFTS = 32, 8  # the rows kept for `accept`, and the shifts kept by it


class Lifetime(IntEnum):
    RECORDING = auto()  # zero after a gap and while off; the exported graph's `state`
    CONTACT = auto()  # the same, but it lasts while off
    ROW = auto()  # what was made of the latest row
    SETTING = auto()
    LEARNED = auto()
    JUDGE = auto()  # what rows are scored against: renewed from LEARNED now and then
    SCRATCH = auto()  # not stored


class Merge(Enum):
    """How the values of several monitors become one."""

    NONE = auto()  # it starts anew, or `merging.py` works it out
    SUM = auto()
    MEAN = auto()
    MAX = auto()
    MIN = auto()
    BEST = auto()  # from the monitor that has seen most of the channel


class Field(NamedTuple):
    """`shape` has numbers, "channel" and "neuron". Scalars and `double` arrays are float64."""

    name: str
    shape: tuple[int | str, ...]
    lifetime: Lifetime
    start: float = 0.0
    merge: Merge = Merge.NONE
    double: bool = False


SCALAR: tuple[str, ...] = ()
CHANNEL, NEURON = ("channel",), ("neuron",)
REGIME_BY_CHANNEL, NEURON_BY_CHANNEL = (REGIMES, "channel"), ("neuron", "channel")
NEURON_BY_NEURON = ("neuron", "neuron")
RECORDING, CONTACT, ROW, SETTING, LEARNED, JUDGE, SCRATCH = Lifetime
NONE, SUM, MEAN, MAX, MIN, BEST = Merge

FIELDS = (
    # Settings. The first two say where every array lies.
    Field("channel_lanes", SCALAR, SCRATCH),
    Field("neuron_lanes", SCALAR, SCRATCH),
    Field("width", SCALAR, SCRATCH),
    Field("capacity", SCALAR, SCRATCH),  # neurons at most
    Field("use_cd", SCALAR, SETTING),
    Field("sensitivity", SCALAR, SETTING, 1),
    Field("paused", SCALAR, SETTING),
    Field("pace", SCALAR, SETTING, 1),  # rows in a tick
    Field("learn_least", SCALAR, SETTING, inf),  # rows, after which learning ends once it is calm
    Field("learn_most", SCALAR, SETTING, inf),  # and after which it ends in any case
    Field("gated", SCALAR, SETTING),  # whether there is a `running` condition
    Field("role", CHANNEL, SETTING, LEFT_OUT),
    Field("gate", CHANNEL, SETTING),  # 1 for the channels of the `running` condition,
    Field("gate_low", CHANNEL, SETTING, -inf),  # which holds within these bounds,
    Field("gate_high", CHANNEL, SETTING, inf),
    Field("gate_not", CHANNEL, SETTING, nan),  # except at this value
    Field("line_low", CHANNEL, SETTING, -inf),  # red lines
    Field("line_high", CHANNEL, SETTING, inf),
    # Counts
    Field("samples", SCALAR, LEARNED, 0, SUM),
    Field("learned", SCALAR, LEARNED, 0, SUM),
    Field("studied", SCALAR, LEARNED, 0, SUM),  # rows learned whatever their score
    Field("ready", SCALAR, LEARNED),  # whether the learning period is over
    Field("age", SCALAR, LEARNED),  # rows learned since the judge was renewed,
    Field("surprises", SCALAR, LEARNED),  # those of them that it would have raised,
    Field("due", SCALAR, LEARNED),  # and the age at which it is renewed
    Field("changes", SCALAR, LEARNED),  # of the state or of any flag
    # Each channel by itself, in its own units
    Field("seen", CHANNEL, LEARNED, 0, SUM, double=True),
    Field("mean", CHANNEL, LEARNED, double=True),
    Field("variance", CHANNEL, LEARNED, double=True),
    Field("low", CHANNEL, LEARNED, 0, MIN),
    Field("high", CHANNEL, LEARNED, 0, MAX),
    Field("last", CHANNEL, LEARNED, 0, BEST),
    Field("last_step", CHANNEL, LEARNED, 0, BEST),
    Field("resolution", CHANNEL, LEARNED, inf, MIN),  # the smallest step
    Field("rises", CHANNEL, LEARNED, 0, SUM, double=True),
    Field("falls", CHANNEL, LEARNED, 0, SUM, double=True),
    Field("turns", CHANNEL, LEARNED, 0, SUM, double=True),  # changes of direction
    Field("risen", CHANNEL, LEARNED, 0, MAX),  # the sums of the steps' sizes
    Field("fallen", CHANNEL, LEARNED, 0, MAX),
    Field("seams", CHANNEL, LEARNED, 0, SUM),  # steps of a whole turn; -inf if it is no angle
    Field("wild_value", CHANNEL, LEARNED, nan),
    Field("wild_count", CHANNEL, LEARNED),
    Field("code", CHANNEL, LEARNED, nan, BEST),  # the value that means "no reading"
    Field("excused", CHANNEL, LEARNED, nan, BEST),  # a reading that is normal whatever the rest say
    Field("rest", CHANNEL, LEARNED, nan, BEST),  # the value at which it has stayed longest,
    Field("rest_repeats", CHANNEL, LEARNED, 0, BEST),  # and for how long
    Field("most_repeats", CHANNEL, LEARNED, 0, MAX),  # at any other value
    Field("longest_absence", CHANNEL, LEARNED, 0, MAX),
    Field("parks", SCALAR, LEARNED, 0, MAX),  # whether whole rows are known to repeat
    Field("origin", CHANNEL, LEARNED),
    # Shifts that `accept` took as normal. What came before each stays normal too.
    Field("shifts", SCALAR, LEARNED),
    Field("shift_back", (SHIFTS, "channel"), LEARNED),  # what undoes it, in the sensors' units
    # Regimes, scaled
    Field("regimes", SCALAR, LEARNED),
    Field("visits", (REGIMES,), LEARNED, double=True),
    Field("readings", REGIME_BY_CHANNEL, LEARNED),  # those visits since each channel joined
    Field("centres", REGIME_BY_CHANNEL, LEARNED),
    Field("noises", REGIME_BY_CHANNEL, LEARNED),  # the variance of each channel's deviation
    Field("jitter", SCALAR, LEARNED, 0, MEAN),  # the usual distance from one row to the next
    Field("unrest", SCALAR, LEARNED),  # novelty that no regime has been grown for yet
    Field("row_before", CHANNEL, LEARNED),
    # The network, scaled. Sums are over rows' offsets from their regime.
    Field("neurons", SCALAR, LEARNED),
    Field("mass", SCALAR, LEARNED, 0, SUM),  # the total weight of those rows
    Field("weights", NEURON_BY_CHANNEL, LEARNED),  # orthonormal
    Field("scatter", NEURON_BY_NEURON, LEARNED),  # the sum of outer(hidden, hidden)
    Field("fresh_scatter", NEURON_BY_NEURON, LEARNED),  # apart, or float32 would round it away
    Field("inverse", NEURON_BY_NEURON, LEARNED),  # the P of recursive least squares
    Field("squares", CHANNEL, LEARNED),  # the sum of squared offsets
    Field("unexplained", CHANNEL, LEARNED),  # the sum of squared reconstruction errors
    Field("guessed", CHANNEL, LEARNED),  # the mass of the rows that had no reading of it
    # Calibration: mean squares on healthy rows that the judge had not seen
    Field("calibrated", SCALAR, LEARNED, 0, SUM),
    Field("liveliness", SCALAR, LEARNED, 0, MEAN),  # the usual noise of a row's regime
    Field("spread", CHANNEL, LEARNED, 1, MEAN),  # of the surprise
    Field("spread_quick", CHANNEL, LEARNED, 1, MEAN),
    Field("spread_slow", CHANNEL, LEARNED, 1, MEAN),
    Field("spread_sudden", CHANNEL, LEARNED, 1, MEAN),
    Field("spread_step", CHANNEL, LEARNED, 1),  # scaled, since it hardly depends on the judge
    Field("spread_beyond", CHANNEL, LEARNED, 0, MEAN),
    Field("spread_shake", CHANNEL, LEARNED, 0, MEAN),
    Field("restlessness", CHANNEL, LEARNED, 0, MEAN),  # of the move in what is expected, up to 1
    Field("jump_rows", SCALAR, LEARNED),  # for which sudden change has been near its threshold
    Field("jump_once", CHANNEL, LEARNED, 0, MAX),  # the largest square of such a change,
    Field("jump_twice", CHANNEL, LEARNED, 0, MAX),  # and the next largest
    Field("started_at", SCALAR, LEARNED),  # the rows learned when the machine last started
    Field("warm_up", CHANNEL, LEARNED, 0, MAX),  # the most it deviated then, in its own units
    Field("lasting_counts", (BINS,), LEARNED, 0, MEAN, double=True),
    Field("sudden_counts", (BINS,), LEARNED, 0, MEAN, double=True),
    Field("fading", SCALAR, LEARNED, 1),  # what those counts are yet to be multiplied by
    # The same as they stood when it last studied, under the same names
    Field("studied_then", SCALAR, LEARNED, -1),
    *(Field(f"studied_spread{of}", CHANNEL, LEARNED) for of in _SPREAD_OF),
    Field("studied_peak", SCALAR, LEARNED),
    Field("studied_sudden_peak", SCALAR, LEARNED),
    # The judge
    Field("gain", CHANNEL, JUDGE, 1),
    Field("floor", CHANNEL, JUDGE),  # scaled variance that is never surprising
    Field("used", CHANNEL, JUDGE),  # 1 for the channels in the network
    Field("judged", CHANNEL, JUDGE),  # 1 for those that may alarm
    Field("trend", CHANNEL, JUDGE),  # 1 or -1 for a counter, which is watched only for leaps
    Field("counters", SCALAR, JUDGE),
    Field("saws", CHANNEL, JUDGE),  # 1 for a counter that is known to start again,
    Field("saw_end", CHANNEL, JUDGE),  # and the furthest that it got
    Field("wraps", CHANNEL, JUDGE),  # readings up to this size are angles
    Field("lowest", CHANNEL, JUDGE),  # scaled
    Field("highest", CHANNEL, JUDGE),
    Field("allowance", CHANNEL, JUDGE, inf),  # the square by which it may go beyond those
    Field("shake_limit", CHANNEL, JUDGE, inf),
    Field("lateness", CHANNEL, JUDGE),  # the share of a squared move that is no lasting deviation
    Field("start_move", CHANNEL, JUDGE),  # the move that a start counts as
    Field("stuck_after", CHANNEL, JUDGE, inf),
    Field("silent_after", CHANNEL, JUDGE, inf),
    Field("known_regimes", SCALAR, JUDGE),
    Field("known_centres", REGIME_BY_CHANNEL, JUDGE),
    Field("known_noises", REGIME_BY_CHANNEL, JUDGE),
    Field("known_neurons", SCALAR, JUDGE),
    Field("couplings", NEURON_BY_CHANNEL, JUDGE),  # see network.py
    Field("stiffness", CHANNEL, JUDGE),
    Field("precision", CHANNEL, JUDGE, 1),  # 1 / variance, when the other channels are known
    Field("shift_energy", (SHIFTS,), JUDGE),  # the free energy that undoing each must save
    Field("threshold", SCALAR, JUDGE, inf),
    Field("sudden_threshold", SCALAR, JUDGE, inf),
    # The present recording
    Field("held", CHANNEL, RECORDING),  # 1 where this row's value is carried over
    Field("previous", CHANNEL, RECORDING),
    Field("repeats", CHANNEL, RECORDING),  # rows with that reading
    Field("slope", CHANNEL, RECORDING),  # half the latest step of the reading, scaled
    Field("record", CHANNEL, RECORDING),  # the furthest that a counter has got, unless that is 0
    Field("filled", CHANNEL, RECORDING),  # the latest offset, real or filled in
    Field("surprise", CHANNEL, RECORDING),  # its deviation, in standard deviations
    Field("quick", CHANNEL, RECORDING),  # averages of that
    Field("slow", CHANNEL, RECORDING),
    Field("anchor", CHANNEL, RECORDING),  # what sudden change is measured from
    Field("outlook", CHANNEL, RECORDING),  # the slow average of what is expected of it
    Field("shake", CHANNEL, RECORDING),  # averages of its squared steps, less their usual 1
    Field("shake_quick", CHANNEL, RECORDING),
    Field("blamed", CHANNEL, RECORDING),  # calm rows still needed to clear it
    Field("crossed", CHANNEL, RECORDING),  # the same, for its red line
    Field("undone", (SHIFTS,), RECORDING),  # 1 while the machine is as it was before that shift
    Field("streak", SCALAR, RECORDING),  # rows for which channels not yet blamed have alarmed
    Field("trusted_before", SCALAR, RECORDING),  # channels; -1 after a jump that means nothing
    Field("absence", CHANNEL, CONTACT),  # rows without a reading
    Field("runs", CHANNEL, CONTACT),  # 1 if its latest reading met the `running` condition
    # The latest row
    Field("state", SCALAR, ROW),
    Field("score", SCALAR, ROW),
    Field("top", SCALAR, ROW),
    Field("still", SCALAR, ROW),  # rows for which no channel has changed
    Field("alarm_rows", SCALAR, ROW),  # rows for which the open alarm has lasted
    Field("reading", CHANNEL, ROW, nan),
    Field("stuck", CHANNEL, ROW),
    Field("own_score", CHANNEL, ROW),
    Field("expected", CHANNEL, ROW),
    Field("blame", CHANNEL, ROW),
    Field("status", CHANNEL, ROW, MISSING),
    Field("flags", CHANNEL, ROW),
    Field("latest", (LATEST, "channel"), ROW, nan),  # a ring, indexed by `samples`
    # Scratch
    Field("incoming", CHANNEL, SCRATCH, nan),  # `reading` on its way in
    Field("nearest", SCALAR, SCRATCH),
    Field("lasting_rest", SCALAR, SCRATCH),  # raw scores of the channels not yet blamed
    Field("sudden_rest", SCALAR, SCRATCH),
    Field("distance", (REGIMES,), SCRATCH),
    Field("factors", NEURON_BY_NEURON, SCRATCH, double=True),
    Field("exact_row", CHANNEL, SCRATCH, double=True),
    *(Field(name, NEURON, SCRATCH) for name in ("hidden", "hidden_gain", "hidden_spare")),
    *(
        Field(name, CHANNEL, SCRATCH)
        for name in (
            *("sound", "likely", "scaled", "turned", "beyond", "watched", "trusted", "say"),
            *("centre", "noise", "offset", "evidence", "deviation", "sudden", "step", "lasting"),
            *("jolt", "check", "gap", "pull", "residual", "direction", "response"),
            *("most_say", "move", "clarity", "bend", "believed", "doubt", "reverses"),
        )
    ),
)

SCALARS = sorted((f for f in FIELDS if not f.shape), key=lambda f: f.lifetime == RECORDING)
_ARRAYS = sorted((f for f in FIELDS if f.shape), key=lambda f: f.lifetime)


def places(channel_lanes: Any, neuron_lanes: Any) -> Iterator[tuple[Field, Any, list[Any]]]:
    """Each field's place in memory, in float32s, and its padded shape. The last gives the end.

    Scalars come first and end where the arrays begin, so that RECORDING is one stretch.
    The sizes may be numbers, or anything else that adds and multiplies.
    """
    place: Any = padded(2 * len(SCALARS))
    yield from ((f, 2 * at, []) for at, f in enumerate(SCALARS))
    lanes = {"channel": channel_lanes, "neuron": neuron_lanes}
    for field in _ARRAYS:
        *rows, last = field.shape
        shape = [lanes.get(str(axis), axis) for axis in rows]
        shape.append(lanes[last] if isinstance(last, str) else padded(last))
        yield field, place, shape
        place = place + shape[0] * (shape[1] if rows else 1) * (1 + field.double)
    yield Field("end", SCALAR, SCRATCH), place, []
