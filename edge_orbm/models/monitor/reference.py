"""How a frozen monitor scores a recording, in slow and plain NumPy.

This is the text to read first, and the oracle that the kernels and the exported graph are tested
against. `m` holds what was learned: see `kernels/monitor/state.py`. Left out are the inputs that
need no judgement (`running`, red lines, held values), counters, the mending of angles, and what
an operator has accepted.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_orbm.kernels.monitor import constants as c
from edge_orbm.models.monitor.memory import Doubles, Memory

Mask = NDArray[np.bool_]


class Answer(NamedTuple):
    score: float
    expected: Doubles
    blamed: Mask
    stuck: Mask


def score_recording(m: Memory, rows: Doubles) -> Iterator[Answer]:
    precision, calm_rows = m.precision_matrix(), c.FEW * m.pace
    previous, repeats, slope, filled, blamed = np.zeros((5, int(m.width)))
    averages, streak = Averages(m), 0
    for row in rows:
        # 1. A sensor that repeats itself for far longer than it ever did is stuck.
        present = np.isfinite(row) & (row != m.code)
        same = present & (row == previous)
        waits = m.parks and (same == present).all()  # the whole machine stands still, as it may
        repeats = np.where(present, np.where(same & (repeats > 0), repeats + 1 - waits, 1), repeats)
        step = np.clip(np.where(present, row - previous, 0) * m.gain / 2, -c.LIMIT, c.LIMIT)
        previous, slope, bend = np.where(present, row, previous), step, step - slope
        stuck = (repeats > m.stuck_after) & (previous != m.rest)

        # 2. Every sound channel is watched. Those not yet blamed are also trusted to predict.
        watched = present & ~stuck & (m.used > 0)
        trusted = watched & (blamed == 0)
        z = np.where(watched, np.clip((row - m.origin) * m.gain, -c.LIMIT, c.LIMIT), 0)

        # 3. The regimes near the row give it a centre and a noise level.
        centre, noise = blend_regimes(m, z, watched, trusted)

        # 4. The network says how far each channel is from what the trusted others predict.
        offset = fill_in(precision, np.where(trusted, z - centre, filled), ~trusted & (m.used > 0))
        filled = np.clip(offset, -c.SLACK, c.SLACK)
        deviation = precision @ offset / m.precision * trusted
        likely = np.clip(centre + offset - deviation, m.lowest, m.highest)
        expected = m.origin + likely / m.gain
        # A blamed channel deviates only as far as both the trusted ones and all of them say.
        gap = (z - centre - offset) * (watched & ~trusted)
        plain = abs(gap) > c.SLACK  # so far off that it vouches for no other
        deviation, gap = deviation + gap * plain, gap * ~plain
        pull = precision @ fill_in(precision, gap, (plain | ~watched) & (m.used > 0))
        deviation += np.clip(pull / m.precision, np.fmin(gap, 0), np.fmax(gap, 0))

        # 5. Lasting and sudden deviations each count by a channel's own square plus the mean one.
        shake = averages.shake_after(deviation, bend, noise, watched)
        lasting, sudden = averages.update(likely, deviation, noise, watched, blamed > 0)
        score, count = np.zeros(len(row)), max(watched.sum(), 1)
        for squares, threshold in ((lasting, m.threshold), (sudden, m.sudden_threshold)):
            mean = (squares[blamed == 0].sum() + squares * (blamed > 0)) / count
            score = np.fmax(score, (squares + mean) / threshold * m.sensitivity * watched)

        # 6. Two checks say nothing until close: far beyond the known range, and noisier than ever.
        beyond = (z - np.clip(z, m.lowest, m.highest)) ** 2 / m.allowance
        check = np.fmax(beyond, shake / m.shake_limit) * m.sensitivity * watched
        check = np.where(check >= c.CLEAR_BELOW, check, 0)
        score = np.fmax(score, check)

        # 7. If a channel alarms for a few rows, the likeliest culprit is blamed, and the others
        # are judged afresh without it. Calm readings clear it, but a very noisy regime proves less.
        own = (lasting / m.threshold + sudden / m.sudden_threshold) * m.sensitivity + check
        suspect = (score >= c.CLEAR_BELOW) & (own > 1 / 2) & (blamed == 0)
        alarming = (score > 1) & (blamed == 0)
        clarity = watched * np.fmin(2 / np.sqrt(noise * m.precision), 1)
        is_calm = (score < c.CLEAR_BELOW) & (beyond <= 1 / 4)
        calmer = np.where(is_calm, np.fmax(blamed - clarity, 0), calm_rows)
        blamed, streak = calmer * (blamed > 0), streak + 1 if alarming.any() else 0
        if streak >= max(c.RAISE, m.pace):
            energy = (averages.quick**2 + averages.sudden**2) * noise * m.precision
            suspicion = suspect * (energy + 1) * (1 + np.fmin(beyond, c.CLIP) * c.CLIP)
            blamed[np.argmax(suspicion)] = calm_rows
            averages.quick[blamed == 0] = averages.slow[blamed == 0] = 0

        # 8. The row's score is the worst channel's, unless the sizes of several faults add up.
        # It falls below 1 only as blame clears.
        score = np.fmax(score, 2 * stuck)
        sizes = np.sqrt(score)[(blamed > 0) | stuck]
        worst = max(score.max(), sizes.sum() ** 2, blamed.max() / calm_rows)
        yield Answer(worst, expected, blamed > 0, stuck)


def blend_regimes(m: Memory, z: Doubles, watched: Mask, trusted: Mask) -> tuple[Doubles, Doubles]:
    centres, noises = (
        values[: int(m.known_regimes)] for values in (m.known_centres, m.known_noises)
    )
    say = watched / (1 + m.floor / c.STEP**2)  # a flag's step is no reason to leave a regime
    say /= max(say.sum(), 1)
    # A blamed channel may pick among regimes that are otherwise alike, but not widen the blend.
    distance = np.fmin((z - centres) ** 2, np.where(trusted, c.CLIP, c.SLACK)) @ say
    reach = max(distance.min() - say[~trusted].sum() * c.SLACK, 0) + c.REGIME_NOVELTY
    mix = np.fmax(1 - (distance - distance.min()) / reach, 0) ** 4
    return np.average(centres, 0, mix), np.average(noises, 0, mix) + 1 / m.precision


def fill_in(precision: Doubles, offset: Doubles, unknown: Mask) -> Doubles:
    """A few steps of conjugate gradients towards the least free energy. Each is exact for one."""
    direction, before = np.zeros(len(offset)), np.inf
    for _ in range(c.FILL_STEPS):
        evidence = precision @ offset
        downhill = evidence * unknown / np.diag(precision)
        if (energy := float(downhill @ evidence)) < c.RIDGE:
            break
        direction, before = downhill + direction * energy / before, energy
        offset = offset - direction * energy / (direction @ precision @ direction)
    return offset


class Averages:
    """What a recording has lately shown of each surprise: a deviation over its noise."""

    def __init__(self, m: Memory) -> None:
        self.m, self.trusted = m, 0
        self.last, self.quick, self.slow, self.anchor, self.sudden = np.zeros((5, int(m.width)))
        self.outlook, self.shake, self.shake_quick = np.zeros((3, int(m.width)))

    def update(
        self, likely: Doubles, deviation: Doubles, noise: Doubles, watched: Mask, blamed: Mask
    ) -> tuple[Doubles, Doubles]:
        """The lasting and the sudden square, in units of healthy ones."""
        m, now, floor = self.m, deviation / np.sqrt(noise), self.m.floor / noise
        quick_rate, slow_rate = 1 / (c.QUICK * m.pace), 1 / (c.SLOW * m.pace)
        slack = c.SLACK * np.sqrt(m.spread + floor)
        # A fault that has ended must leave no tail.
        over = np.fmax(abs(self.quick), abs(self.anchor)) > c.MARGIN * abs(now) + slack
        self.quick[over] = self.slow[over] = 0
        fed = np.clip(now, -abs(self.last) - slack, abs(self.last) + slack)  # a spike is no trend
        # When a channel comes or goes, what is expected of the others jumps. That means nothing.
        trusted = int((watched & ~blamed).sum())
        shifted, self.trusted = trusted != self.trusted, trusted
        # When the machine moves, some channels follow sooner than others.
        move = (likely - self.outlook) * (not shifted)
        self.outlook = likely - move * (1 - slow_rate)

        self.quick += (fed - self.quick) * quick_rate
        bound = abs(self.quick) + c.SLACK * np.sqrt(m.spread_quick)
        self.slow = np.clip(self.slow + (fed - self.slow) * slow_rate, -bound, bound)
        late = floor + (c.RIDGE + move**2 * m.lateness * ~blamed) / noise
        lasting = self.quick**2 / (m.spread_quick + late) + self.slow**2 / (m.spread_slow + late)

        anew = over | shifted & ~blamed
        self.anchor[anew] = now[anew]
        self.sudden = (now - self.anchor) * watched
        self.anchor += (fed - self.anchor) * quick_rate * watched
        late = floor + (c.RIDGE + move**2 * c.MISMATCH) / noise
        sudden = self.sudden**2 / (m.spread_sudden + late)
        self.last = now
        return lasting * watched, np.fmin(sudden, c.LIMIT * c.CLIP)

    def shake_after(
        self, deviation: Doubles, bend: Doubles, noise: Doubles, watched: Mask
    ) -> Doubles:
        """The excess of noise that shows both in the deviation and in the reading itself."""
        m, step = self.m, np.fmin((deviation - self.last * np.sqrt(noise)) ** 2, bend**2)
        excess = np.fmin(step / (m.spread_step + m.floor / 2), c.SHAKE) - 1
        self.shake_quick += (excess - self.shake_quick) * watched / (c.QUICK * m.pace)
        self.shake += (excess - self.shake) * watched / (2 * c.SLOW * m.pace)
        self.shake = np.fmin(self.shake, np.fmax(self.shake_quick * c.SLACK + 1, 0))
        return self.shake
