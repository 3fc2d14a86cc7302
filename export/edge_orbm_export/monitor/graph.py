"""One time step of a frozen monitor as a graph. Each method mirrors the kernel of the same name.

The graph's `state` is the fields of `kernels.monitor.state` that last for a recording, less those
that this monitor has no use for. Parts that it has no use for, such as red lines, are left out too.

The step is built twice. In the shortcut, each `usually_at_most` is true, so that masks such as
`watched` are constants and what depends on them folds away. Assume only what is known early in
the step, since it is all worked out before either graph is chosen.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np

from edge_orbm.kernels.monitor import state
from edge_orbm.kernels.monitor.constants import (
    CLEAR_BELOW,
    CLIP,
    FEW,
    FILL_STEPS,
    LIMIT,
    MARGIN,
    MISMATCH,
    QUICK,
    RAISE,
    REGIME_NOVELTY,
    RIDGE,
    SHAKE,
    SLACK,
    SLOW,
    STEP,
)
from edge_orbm.kernels.monitor.state import CONTACT, FIELDS, RECORDING, TURN
from edge_orbm.models.monitor.memory import Memory
from edge_orbm_export.graph import Graph, if_any
from edge_orbm_export.tensor import Tensor, as_tensor, join, op

_NEVER = float(np.finfo(np.float32).max)
_LEAST_RATE = 1e-3  # that float32 still holds well as 1 - rate


def _finite(values: Any) -> Any:
    """Generated C has no constants for NaN and infinity."""
    return np.nan_to_num(np.asarray(values, np.float32), nan=_NEVER)


def _average(old: Tensor, value: Tensor, rate: float, mask: Any = 1) -> Tensor:
    change: Tensor = (value - old) * mask
    return old + (change if rate >= _LEAST_RATE else change.as_written()) * rate


def _square(value: Tensor) -> Tensor:
    return value * value


def _highest(score: Tensor, other: Tensor) -> Tensor:
    """No score is negative."""
    return score if other.is_all(0) else score.at_least(other)


class MonitorGraph(Graph):
    """`old` holds the state before the row, and `new` what has been worked out of it so far."""

    batch_name = None  # given a name, onnxruntime shares buffers, which makes a step a tenth slower
    regroups_sums = True  # so arithmetic in the sensors' own units is kept `as_written`

    def __init__(self, memory: Memory) -> None:
        super().__init__("monitor")
        self.m = m = memory
        self.has_lines = bool(np.isfinite([m.line_low, m.line_high]).any())
        wanted = {"runs": m.gated, "crossed": self.has_lines, "undone": m.shifts}
        wanted["record"] = m.counters
        fields = [f for f in FIELDS if f.lifetime in (RECORDING, CONTACT) and wanted.get(f.name, 1)]
        sizes = [np.size(getattr(m, field.name)) for field in fields]
        x, packed = self.input("x", int(m.width)), self.input("state", sum(sizes))
        parts = zip(fields, packed.split(sizes), strict=True)
        self.old = SimpleNamespace(**{field.name: part for field, part in parts})
        self.output_with_shortcut(lambda: self._step(x, fields))

    def _step(self, x: Tensor, fields: list[state.Field]) -> dict[str, Tensor]:
        m = self.m
        self.new = new = SimpleNamespace(held=self.old.held * 0)
        self._take_readings(x)
        self._watch_counters()
        self._scale()
        self._place()
        self._weigh_evidence()
        self._score_channels()
        self._assign_blame()
        self._follow_shifts()
        self._expect()
        if m.gated:
            self._switch_off([field.name for field in fields if field.lifetime == RECORDING])
        self._conclude()
        status = new.stuck * new.present * state.STUCK + (1 - new.present) * state.MISSING
        silence = (new.absence > _finite(m.silent_after)) * state.SILENT_FLAG
        return {
            "score": new.score.reshape(),
            "alarm": new.alarm.cast(np.bool_).reshape(),
            "top_channel": new.blame.argmax(),
            "expected": new.expected,
            "share": new.blame / new.blame.sum().at_least(RIDGE),
            "status": status.cast(np.int32),
            "next_state": join([getattr(new, field.name) for field in fields]),
            "flags": (new.alarms + silence).cast(np.int32),
            "evidence": new.quick / np.sqrt(m.spread_quick + m.floor * m.precision),
        }

    def _take_readings(self, x: Tensor) -> None:
        m, old, new = self.m, self.old, self.new
        new.finite = new.present = self.usually_at_most(abs(x), _NEVER)
        same, new.reading = x.equals(old.previous), new.finite.where(x, m.origin)
        x = new.reading
        if np.isfinite(m.code).any():
            new.present = new.finite & self.usually_at_most(x.equals(_finite(m.code)), 0)
        present, waits = new.present, old.held
        if m.parks:
            waits = waits.at_least(1 - (present & ~same).max())
        new.absence = (old.absence + 1) * (1 - present)
        repeats = (old.repeats - waits).at_least(0) * same + 1
        new.repeats = present.where(repeats, old.repeats)
        new.previous = present.where(x, old.previous)
        step = (new.previous - old.previous).as_written()
        if m.wraps.any():
            step = ((abs(step) > state.HALF_TURN) & (m.wraps > 0)).where(0, step)
        new.slope = (step * (m.gain / 2)).as_written().within(LIMIT)
        unrested = new.repeats - new.previous.equals(_finite(m.rest)) * _NEVER
        is_lively = self.usually_at_most(unrested, _finite(m.stuck_after))
        new.stuck, new.sound = 1 - is_lively, present * is_lively
        if self.has_lines:
            crossed = self._still_crossed((x < _finite(m.line_low)) | (x > _finite(m.line_high)))
            new.crossed = crossed * ~self.usually_at_most(crossed, 0)

    def _still_crossed(self, crosses: Tensor) -> Tensor:
        calmer: Tensor = (self.old.crossed - self.new.present).at_least(0)
        return calmer.at_least((crosses & self.new.present) * (FEW * self.m.pace))

    def _watch_counters(self) -> None:
        m, new, x = self.m, self.new, self.new.reading
        new.leap = as_tensor(0)
        if not m.counters:
            return
        old, counts = self.old.record, new.present & (m.trend != 0)
        record = old.equals(0).where(x, old)
        if m.saws.any():
            record = (record * (1 - m.saws)).as_written() + m.saw_end * m.saws
        gained = ((x - record).as_written() * (m.trend * m.gain)).as_written()
        either_way = gained.at_least(gained * -m.saws) if m.saws.any() else gained
        leap = either_way - (m.highest - m.lowest)
        leaps = counts & ~self.usually_at_most(leap, 0) & (leap > 0)
        new.leap = leaps.where(leap.at_most(LIMIT), 0)
        advances = (gained > 0) & (_square(new.leap) <= _finite(m.allowance))
        is_lost = (new.absence + new.repeats > m.studied / 2) & (new.leap <= 0)
        new.record = counts.where(advances.where(x, record), old) * ~is_lost

    def _scale(self) -> None:
        m, old, new = self.m, self.old, self.new
        x, new.turned = new.reading, []
        if m.wraps.any():
            middle = m.origin + (m.lowest + m.highest) / (2 * m.gain)
            turns = op("Round", (x - middle).as_written() * (1 / TURN))
            largest = np.where(m.wraps > 0, np.nextafter(_finite(m.wraps), 0), _NEVER)
            new.turned.append(turns * self.usually_at_most(abs(x), largest) * (m.wraps > 0) * TURN)
        if m.shifts:
            new.turned.append((old.undone @ m.shift_back).as_written())
        for part in new.turned:
            x = (x - part).as_written()
        new.is_unexcused = as_tensor(1)
        if np.isfinite(m.excused).any():
            is_excused = new.finite & new.reading.equals(_finite(m.excused))
            new.is_unexcused = self.usually_at_most(is_excused, 0)
        new.judgeable = new.sound * new.is_unexcused
        new.watched = new.judgeable * m.used
        # A channel that is not used scales to zero, however wild its reading.
        z = ((x - m.origin * m.used).as_written() * (m.gain * m.used)).as_written()
        new.is_free = is_trusted = self.usually_at_most(old.blamed, 0)

        # Within half of its allowance, how far a channel is beyond its range has no effect.
        harmless = np.sqrt(m.allowance / max(m.sensitivity, 1)) / 2
        middle = (m.lowest + m.highest) / 2
        reach = np.where(m.used, (m.highest - m.lowest) / 2 + harmless, np.inf)
        is_near = self.assumes_at_most(abs(z - middle), np.fmin(reach, LIMIT - abs(middle)))
        new.scaled = z = (z if is_near else z.within(LIMIT)) * new.judgeable
        new.beyond = new.leap
        if not is_near:
            beyond = abs(z - z.clip(m.lowest, m.highest)) * new.watched
            new.beyond = beyond + new.leap
            if (m.used > m.judged).any():
                is_trusted &= _square(beyond) <= _finite(np.where(m.judged, np.inf, m.allowance))
        new.trusted = new.watched * is_trusted

    def _place(self) -> None:
        m, new = self.m, self.new
        count = max(int(m.known_regimes), 1)
        centres, say = m.known_centres[:count], new.watched / (1 + m.floor / STEP**2)
        say, suspects = say / say.sum().at_least(1), new.watched - new.trusted
        is_trusting = suspects.is_all(0)
        most = CLIP if is_trusting else (CLIP - suspects * (CLIP - SLACK)).reshape(1, -1)
        squares = _square(new.scaled.reshape(1, -1) - centres).at_most(most)
        distance = (squares @ say.reshape(-1, 1)).reshape(-1)
        least = distance.min()
        reach = least if is_trusting else (least - (say * suspects).sum() * SLACK).at_least(0)
        mix = _square(_square((least + reach - distance + REGIME_NOVELTY).at_least(0)))
        mix = op("LpNormalization", mix, p=1)
        new.centre, new.noise = mix @ centres, mix @ (m.known_noises[:count] + 1 / m.precision)

    def _deviation(self, offset: Tensor) -> Tensor:
        """How far each channel is from what the others predict."""
        m = self.m
        if m.is_dense:
            return op("MatMul", offset, m.precision_matrix() / m.precision)
        shared: Tensor = offset @ m.couplings.T @ m.couplings
        return (offset * np.asarray(m.stiffness) - shared) / np.asarray(m.precision)

    def _weigh_evidence(self) -> None:
        m, new = self.m, self.new
        actual = new.scaled - new.centre
        offset = actual * new.trusted + self.old.filled * (m.used - new.trusted)
        new.offset, deviation = self._fill_in(offset, new.trusted)
        new.filled, new.own_deviation = new.offset.within(SLACK), deviation * new.trusted
        new.likely = (new.centre + new.offset - new.own_deviation).clip(m.lowest, m.highest)

        suspects = new.watched - new.trusted
        gap = (actual - new.offset) * suspects
        is_near = abs(gap) <= SLACK
        near = gap * is_near
        pull = self._fill_in(near, new.watched * is_near)[1]
        deviation = new.own_deviation + (gap - near) + pull.clip(near.at_most(0), near.at_least(0))
        [new.deviation] = if_any(suspects, [deviation], [new.own_deviation])

    def _fill_in(self, offset: Tensor, known: Tensor) -> list[Tensor]:
        """The offset with what is not known filled in, and its deviation."""
        start, unknown = [offset, self._deviation(offset)], self.m.used - known
        return if_any(unknown, self._descend(start, unknown, []), start)

    def _descend(
        self, start: list[Tensor], unknown: Tensor, earlier: list[tuple[Tensor, Tensor]]
    ) -> list[Tensor]:
        """The steps of conjugate gradients after the `earlier` directions and their energies."""
        if len(earlier) == FILL_STEPS:
            return start
        (offset, deviation), precision = start, self.m.precision
        direction = deviation * unknown
        energy = (direction * deviation * precision).sum().zero_below(RIDGE)
        if earlier:
            direction = direction + earlier[-1][0] * (energy / earlier[-1][1])
        response, some_energy = self._deviation(direction), energy.at_least(RIDGE)
        length = energy / (direction * response * precision).sum().at_least(some_energy * RIDGE)
        moved = [offset - direction * length, deviation - response * length]
        end = self._descend(moved, unknown, [*earlier, (direction, some_energy)])
        return if_any(energy, end, start) if earlier else end

    def _score_channels(self) -> None:
        m, old, new = self.m, self.old, self.new
        new.trusted_before, weight = new.trusted.sum(), new.watched * m.judged
        lasting, jolt, check = self._weigh(weight)
        share = 1 / weight.sum().at_least(1)
        own = 1 + share * (1 - new.is_free)  # a blamed channel is left out of the mean
        first, second = (
            (each * own + (each * new.is_free).sum() * (share * weight))
            * (m.sensitivity / threshold)
            for each, threshold in ((lasting, m.threshold), (jolt, m.sudden_threshold))
        )
        new.own_score = _highest(first.at_least(second), check)
        new.own_part = (lasting / m.threshold + jolt / m.sudden_threshold) * m.sensitivity + check
        new.free_score = new.own_score * new.is_free
        new.is_calm = self.usually_at_most(old.streak, 0)
        new.streak = (1 if new.is_calm.is_all(1) else old.streak + 1) * (new.free_score.max() > 1)

    def _weigh(self, weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        m, old, new = self.m, self.old, self.new
        new.surprise = now = new.deviation / new.noise.sqrt()
        per_noise = 1 / new.noise
        floor, least = m.floor * per_noise, (m.floor + RIDGE) * per_noise
        quick_rate, slow_rate = 1 / (QUICK * m.pace), 1 / (SLOW * m.pace)
        slack = (floor + m.spread).sqrt() * SLACK
        lasts = abs(old.quick).at_least(abs(old.anchor)) <= abs(now) * MARGIN + slack
        fed = now.within(abs(old.surprise) + slack)
        is_steady = self.usually_at_most(abs(new.trusted_before - old.trusted_before), 0)
        move = (new.likely - old.outlook) * is_steady
        if m.gated:
            move += old.trusted_before.equals(0) * (1 - is_steady) * m.start_move
        new.outlook, moved = new.likely - move * (1 - slow_rate), _square(move) * per_noise

        new.quick = quick = _average(old.quick * lasts, fed, quick_rate)
        bound = abs(quick) + np.sqrt(m.spread_quick) * SLACK
        new.slow = slow = _average(old.slow * lasts, fed, slow_rate).within(bound)
        late = least + moved * new.is_free * (old.held * MISMATCH + m.lateness)
        lasting = _square(quick) / (late + m.spread_quick) + _square(slow) / (late + m.spread_slow)

        # `judgeable` serves for `watched`: a channel that is not used never deviates.
        anchor = (lasts & (is_steady | ~new.is_free)).where(old.anchor, now)
        new.sudden = (now - anchor) * new.judgeable
        new.anchor = _average(anchor, fed, quick_rate, new.judgeable)
        jolt = _square(new.sudden) / (least + moved * MISMATCH + m.spread_sudden)
        jolt = jolt.at_most(LIMIT * CLIP)

        step = (_square(now - old.surprise) * new.noise).at_most(_square(new.slope - old.slope))
        excess = (step / (m.spread_step + m.floor / 2) - 1).at_most(SHAKE - 1)
        new.shake_quick = _average(old.shake_quick, excess, quick_rate, new.judgeable)
        shake = _average(old.shake, excess, slow_rate / 2, new.judgeable)
        new.shake = shake.at_most((new.shake_quick * SLACK + 1).at_least(0))

        strictness = m.judged * m.sensitivity
        check = _square(new.beyond) * (strictness / m.allowance)
        # No row adds more to `shake` than the margin that is left here.
        harmless = CLEAR_BELOW * m.shake_limit / m.sensitivity - SHAKE * slow_rate
        if not self.assumes_at_most(old.shake, harmless):
            check = check.at_least(new.shake * new.watched * (strictness / m.shake_limit))
        return lasting * weight, jolt * weight, check.zero_below(CLEAR_BELOW)

    def _assign_blame(self) -> None:
        m, old, new = self.m, self.old, self.new
        clarity = (2 / (new.noise * m.precision).sqrt()).at_most(1)
        calmer = (old.blamed - new.sound * clarity).at_least(0)
        beyond = _square(new.beyond) / _finite(m.allowance)
        is_amiss = (new.own_score >= CLEAR_BELOW) | (beyond > 1 / 4)
        blamed = calmer.at_least(is_amiss * (FEW * m.pace))
        blamed, raises = blamed * (1 - new.is_free), new.streak >= max(RAISE, m.pace)

        energy = (_square(new.quick) + _square(new.sudden)) * new.noise * m.precision
        is_suspect = (new.free_score >= CLEAR_BELOW) & (new.own_part > 1 / 2)
        suspicion = (energy + 1) * (beyond.at_most(CLIP) * CLIP + 1) * is_suspect
        likeliest = suspicion.argmax().reshape(1)
        chosen = likeliest.cast(np.float32).equals(np.arange(m.width)) & raises
        raised = blamed.at_least(chosen * (FEW * m.pace))
        kept = ~raises | (raised > 0)
        new.blamed, new.quick, new.slow = if_any(
            raises & ~new.is_calm,
            [raised, new.quick * kept, new.slow * kept],
            [blamed, new.quick, new.slow],
        )

    def _follow_shifts(self) -> None:
        m, old, new = self.m, self.old, self.new
        if m.shifts:
            pull = new.deviation @ (m.shift_back * m.gain * m.precision).T
            saved = pull * (1 - old.undone * 2) - m.shift_energy
            best = saved.argmax().reshape(1).cast(np.float32).equals(np.arange(state.SHIFTS * 1.0))
            new.undone = abs(old.undone - (best & (saved > 0)))
            new.trusted_before = (saved.max() > 0).where(-1, new.trusted_before)

    def _conclude(self) -> None:
        m, new = self.m, self.new
        new.alarms = (new.blamed > 0) * state.BEHAVIOUR_FLAG + new.stuck * state.STUCK_FLAG
        outright = new.stuck
        if self.has_lines:
            new.alarms = new.alarms + (new.crossed > 0) * state.RED_LINE_FLAG
            outright = outright.at_least(new.crossed >= FEW * m.pace)
        own_score = _highest(new.own_score, outright * 2)
        is_culprit, new.alarm = new.alarms.at_most(1), new.alarms.max() > 0
        worst = _highest(own_score, new.blamed * (1 / (FEW * m.pace))).max()
        new.score = _highest(worst, _square((own_score.sqrt() * is_culprit).sum()))
        culprits = (own_score + RIDGE) * is_culprit
        new.blame = culprits + new.own_part * ~new.alarm

    def _expect(self) -> None:
        m, new = self.m, self.new
        expected = sum(new.turned, new.likely / m.gain + m.origin)
        unused = new.finite.where(new.previous, m.origin)
        if m.counters:
            unused = (_square(new.leap) > _finite(m.allowance)).where(new.record, unused)
        is_predicted = new.is_unexcused * m.used
        new.expected = expected * is_predicted + unused * (1 - is_predicted)

    def _switch_off(self, forgotten: list[str]) -> None:
        m, new, x = self.m, self.new, self.new.reading
        meets = (x >= _finite(m.gate_low)) & (x <= _finite(m.gate_high))
        meets = meets & ~x.equals(_finite(m.gate_not))
        new.runs = (meets & new.present) * m.gate + self.old.runs * (1 - new.present)
        running = self.usually_at_most(m.gate - new.runs, 0).min()
        new.absence = new.absence * running.at_least(m.gate)
        new.expected = (running > 0).where(new.expected, x)
        for name in [*forgotten, "stuck", "own_score", "own_part"]:
            setattr(new, name, getattr(new, name) * running)
        if self.has_lines:
            halted = ((m.gate - new.runs) * (new.absence <= _finite(m.silent_after))).max()
            is_in_doubt = (1 - running) * (1 - halted)
            new.crossed = new.crossed + self._still_crossed(x > _finite(m.line_high)) * is_in_doubt
