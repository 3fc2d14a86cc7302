"""One time step of a frozen monitor as a graph. Each function mirrors a kernel of the same job."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from edge_orbm.kernels.monitor import layout as at
from edge_orbm.kernels.monitor import tuning
from edge_orbm.models.memory import Memory
from edge_orbm_export.graph import Graph, Tensor

Gradient = Callable[[Tensor], Tensor]

_PER_CHANNEL = 11
_NEVER = float(np.finfo(np.float32).max)  # generated C has no NaN constant


class State(NamedTuple):
    """The parts of `state`, in order. All but the last three have a column for each channel."""

    held: Tensor  # the caller may set 1 where this row's value is carried over
    previous: Tensor
    run: Tensor
    surprise: Tensor
    quick: Tensor
    slow: Tensor
    shake_quick: Tensor
    shake: Tensor
    quick_offset: Tensor
    quick_evidence: Tensor
    emphasis: Tensor
    running: Tensor
    streak: Tensor
    raised: Tensor


def _follow(average: Tensor, value: Tensor, rate: float) -> Tensor:
    return average + (value - average) * rate


class MonitorGraph(Graph):
    def __init__(self, memory: Memory) -> None:
        super().__init__("monitor")
        self.memory, self.s, self.t = memory, memory.s, memory.rows
        width = self.t.shape[1]
        sizes = [width] * _PER_CHANNEL + [1] * (len(State._fields) - _PER_CHANNEL)
        x, packed = self.input("x", width), self.input("state", sum(sizes))
        ends = np.cumsum(sizes).tolist()
        state = State(*(packed.columns(end - n, end) for n, end in zip(sizes, ends, strict=True)))

        present = x.is_finite()
        reading = present.where(x, self.t[at.ORIGIN])
        running = self._is_running(reading, present, state)
        jump = abs(reading - state.previous)
        sound, stuck, state = self._count_repeats(reading, present, state)
        moving = sound & ~stuck
        watched = moving.where(self.t[at.USED], 0)
        z = self._clip((reading - self.t[at.ORIGIN]) * self.t[at.GAIN], tuning.LIMIT) * watched
        centres, noises, _ = memory.regimes()
        mix, stretch = self._place(z, watched)
        centre, noise = mix @ centres, mix @ noises + tuning.NOISE_PRIOR / self.t[at.PRECISION]
        gradient = self._gradient()
        offset, evidence = self._weigh_evidence(gradient, (z - centre) * watched, watched)
        filled = centre + offset
        offset, evidence = self._settle(gradient, mix, centre, offset, evidence)
        deviation = evidence / self.t[at.PRECISION] * watched
        state = self._smooth_energy(
            offset * watched, evidence * watched, noise * stretch * watched, watched, state
        )
        raw, blame, state = self._score(deviation, noise, stretch, jump, watched, state)
        score, blame = self._conclude(raw, blame, stuck)
        telling = (moving.cast(np.float32).max() > 0) | (score > 1)
        state = self._latch(score, telling, state)._replace(held=state.held * 0, running=running)

        likely = self.t[at.ORIGIN] + (filled - deviation) / self.t[at.GAIN]
        judged = (running > 0) & (~present | (self.t[at.USED] > 0))
        sound = sound | (present & (running < 1))
        status = sound.where(stuck.where(at.STUCK, at.FINE) * running, at.MISSING)
        blame = blame * running
        self.output("score", (score * running).reshape())
        self.output("alarm", (state.raised * running > 0).reshape(), dtype=np.bool_)
        self.output("top_channel", blame.argmax(), dtype=np.int64)
        self.output("expected", judged.where(likely, reading), width)
        self.output("share", blame / (blame.sum() + tuning.NO_BLAME), width)
        self.output("status", status.cast(np.int32), width, dtype=np.int32)
        kept = (part * running for part in state)
        self.output("next_state", self.op("Concat", *kept, axis=1), sum(sizes))

    def _clip(self, value: Tensor, bound: Any) -> Tensor:
        return self.op("Min", self.op("Max", value, 0 - bound), bound)

    def _is_running(self, reading: Tensor, present: Tensor, state: State) -> Tensor:
        gate, low, high, inside = self.s[at.GATE : at.GATE_INSIDE + 1]
        if gate < 0:
            return state.running * 0 + 1
        column = int(gate), int(gate) + 1
        value = reading.columns(*column)
        low, high = np.nan_to_num(np.array([low, high], np.float32))
        answer = ((value >= low) & (value <= high)).where(inside, 1 - inside)
        return (present.cast(np.float32).columns(*column) > 0).where(answer, state.running)

    def _count_repeats(
        self, reading: Tensor, present: Tensor, state: State
    ) -> tuple[Tensor, Tensor, State]:
        """Which channels are neither absent nor a known dropout, and which are stuck."""
        repeats = self.op("Equal", reading, state.previous)
        tick = 1 - state.held
        if self.s[at.PARKS]:
            tick = tick * (present & ~repeats).cast(np.float32).max()
        run = present.where(repeats.where(state.run + tick, 0), state.run)
        brief = np.where(self.t[at.VOTES] >= tuning.SENTINEL_VOTES, tuning.STUCK_MARGIN, 0.0)
        brief[np.isinf(self.t[at.VOTES])] = _NEVER
        sound = present & ~(self.op("Equal", reading, self.t[at.SENTINEL]) & (run < brief))
        resting = self.op("Equal", reading, np.nan_to_num(self.t[at.REST], nan=_NEVER))
        stuck = sound & (run > np.nan_to_num(self.t[at.STUCK_AFTER])) & ~resting
        previous = present.where(reading, state.previous)
        return sound, stuck, state._replace(previous=previous, run=run)

    def _place(self, z: Tensor, watched: Tensor) -> tuple[Tensor, Tensor]:
        centres, _, visits = self.memory.regimes()
        gap = z.reshape(1, -1) - centres
        say = watched / (1 + self.t[at.FLOOR] ** 2 * tuning.STEPPY)
        squares = self.op("Min", gap * gap, tuning.FAR) @ say.reshape(-1, 1)
        distance = squares.reshape(-1) / self.op("Max", say.sum(), 1)
        least = self.op("ReduceMin", distance, axes=[-1])
        near = self.op("Relu", 1 - (distance - least) / (least * tuning.BLEND_FAR + tuning.BLEND))
        near = near * near
        mix = near * near * (visits / (visits + tuning.REGIME_SHRINK))
        mix = mix / mix.sum()
        unusual = self.op("Relu", least / self.s[at.USUAL_DISTANCE] - 1)
        stretch = self.op("Min", unusual, tuning.STRETCH_CLIP) * tuning.STRETCH + 1
        return mix, stretch

    def _gradient(self) -> Gradient:
        weights = self.memory.weights
        if weights.shape[1] <= 4 * len(weights) or not len(weights):  # one matrix is no dearer
            precision = self.memory.precision()
            return lambda offset: offset @ precision
        pull = self.memory.covariance * float(self.s[at.MASS])

        def gradient(offset: Tensor) -> Tensor:
            hidden = offset @ weights.T
            residual = (offset - hidden @ weights) / float(self.s[at.LEFTOVER])
            return (hidden @ pull - residual @ weights.T) @ weights + residual

        return gradient

    def _weigh_evidence(
        self, gradient: Gradient, offset: Tensor, watched: Tensor
    ) -> tuple[Tensor, Tensor]:
        evidence, free = gradient(offset), (1 - watched) / self.t[at.PRECISION]
        last: tuple[Tensor, Tensor] | None = None
        for _ in range(tuning.FILL_STEPS):
            direction = free * evidence
            energy = (direction * evidence).sum()
            if last:
                direction = direction + last[0] * (energy / self.op("Max", last[1], tuning.FILLED))
            response = gradient(direction)
            bend = self.op("Max", (direction * response).sum(), energy * tuning.FILLED)
            length = (energy < tuning.FILLED).where(0, energy / bend)
            offset, evidence = offset - direction * length, evidence - response * length
            last = direction, energy
        return offset, evidence

    def _settle(
        self, gradient: Gradient, mix: Tensor, centre: Tensor, offset: Tensor, evidence: Tensor
    ) -> tuple[Tensor, Tensor]:
        def apart() -> Tensor:  # made twice, since generated C would store it to use it twice
            return self.memory.regimes()[0] - centre.reshape(1, -1)

        pull = (apart() @ evidence.reshape(-1, 1)).reshape(-1)
        direction = ((mix * pull).reshape(1, -1) @ apart()).reshape(-1)
        response, slope = gradient(direction), (mix * pull * pull).sum()
        bend = self.op(
            "Max", slope + self.op("Relu", (direction * response).sum()), tuning.LEAST_SLOPE
        )
        length = self.op("Relu", slope - tuning.LEAST_SLOPE) / bend
        reach = tuning.REACH / self.op("Sqrt", self.op("Max", slope, tuning.LEAST_SLOPE))
        length = self.op("Min", length, reach)
        return offset - direction * length, evidence - response * length

    def _score(
        self,
        deviation: Tensor,
        noise: Tensor,
        stretch: Tensor,
        jump: Tensor,
        watched: Tensor,
        state: State,
    ) -> tuple[Tensor, Tensor, State]:
        now = deviation / self.op("Sqrt", noise * stretch)
        grows = abs(now) > abs(state.surprise)
        state = self._smooth_surprise(now, state)
        spreads, floor = self.t[at.SPREAD : at.SPREAD_SLOW + 1], self.t[at.FLOOR] ** 2
        caution = tuning.CAUTION / (self.s[at.STUDIED] + 50) + tuning.LEAST_CAUTION
        doubt = 1 + (spreads[2] / self.t[at.SPREAD_BAND] * caution) ** 2
        step, squares = floor / noise, [v * v for v in (now, state.quick, state.slow)]
        instant, quick, slow = (
            square / (spread * doubt + step)
            for square, spread in zip(squares, spreads, strict=True)
        )
        state = self._smooth_shake(instant, state)
        shake = state.shake + 1
        state = self._emphasis(jump, grows, instant, caution, watched, state)
        alarming = instant * tuning.INSTANT + quick + slow + shake * tuning.SHAKE
        alarming = alarming * state.emphasis * watched
        sums = (alarming + shake * tuning.SHAKE_ALL * watched).sum()
        parts = state.quick_offset * state.quick_evidence / (doubt + step / spreads[1])
        energy = self.op("Relu", parts.sum())
        sums = sums + energy * (tuning.ENERGY / self.s[at.USUAL_ENERGY] ** 2)
        raw = sums / self.op("Max", watched.sum(), 1) + alarming.max() * tuning.PEAK
        size = squares[1] + (squares[0] + shake * spreads[0]) * tuning.BLAME_NOISE
        size = size * noise / (1 / self.t[at.PRECISION] + floor)
        return raw, size * alarming / (alarming + tuning.BLAME_GATE), state

    def _emphasis(
        self,
        jump: Tensor,
        grows: Tensor,
        square: Tensor,
        caution: float,
        watched: Tensor,
        state: State,
    ) -> State:
        usual = self.t[at.STRIDE] * np.float64(tuning.STRIDES + caution)
        steps = self.t[at.FLOOR] * np.float64(tuning.LEAP) / self.t[at.GAIN]
        leaps = (state.emphasis > 0) & (jump > np.minimum(usual + steps, _NEVER))
        before = abs(state.emphasis)
        stays = (square > tuning.BACK).where(self.op("Max", before, 1), 1)
        alone = leaps.where(watched, 0).sum() <= 1
        emphasis = leaps.where((grows & alone).where(tuning.EMPHASIS, 1), stays)
        return state._replace(emphasis=(watched > 0).where(emphasis, 0 - before))

    def _smooth_energy(
        self, offset: Tensor, evidence: Tensor, noise: Tensor, watched: Tensor, state: State
    ) -> State:
        wild = (offset * evidence).sum() / tuning.ENERGY_CLIP
        allowed = self.op("Max", (noise * self.t[at.PRECISION]).sum(), wild)
        channels = self.op("Max", watched.sum(), 1)
        scale = self.op("Sqrt", channels / self.op("Max", allowed, tuning.NOISE_PRIOR))
        return state._replace(
            quick_offset=_follow(state.quick_offset, offset * scale, tuning.QUICK_RATE),
            quick_evidence=_follow(state.quick_evidence, evidence * scale, tuning.QUICK_RATE),
        )

    def _smooth_surprise(self, now: Tensor, state: State) -> State:
        usual, usual_quick = np.sqrt(self.t[at.SPREAD : at.SPREAD_QUICK + 1])
        over = abs(state.quick) > abs(now) * tuning.SLACK_SHARE + usual * tuning.SLACK
        quick, slow = over.where(0, state.quick), over.where(0, state.slow)
        fed = self._clip(now, abs(state.surprise) + usual * tuning.SLACK)
        quick = _follow(quick, fed, tuning.QUICK_RATE)
        bound = abs(quick) + usual_quick * tuning.SLOW_SLACK
        slow = self._clip(_follow(slow, fed, tuning.SLOW_RATE), bound)
        return state._replace(surprise=now, quick=quick, slow=slow)

    def _smooth_shake(self, square: Tensor, state: State) -> State:
        excess = self.op("Min", square, tuning.SHAKE_CLIP) - 1
        quick = _follow(state.shake_quick, excess, tuning.QUICK_RATE)
        slow = _follow(state.shake, excess, tuning.SHAKE_RATE)
        slow = self.op("Min", slow, (quick + 1) * tuning.SHAKE_SLACK)
        return state._replace(shake_quick=quick, shake=slow)

    def _conclude(self, raw: Tensor, blame: Tensor, stuck: Tensor) -> tuple[Tensor, Tensor]:
        score = raw * (self.s[at.SENSITIVITY] / self.s[at.THRESHOLD])
        score = score + stuck.where(tuning.STUCK_SCORE, 0).max()
        return score, stuck.where(blame.max() * 2 + tuning.STUCK_BLAME, blame)

    def _latch(self, score: Tensor, telling: Tensor, state: State) -> State:
        raised = state.raised > 0
        speaks = (raised & (score < tuning.CLEAR_BELOW)) | (~raised & (score > 1))
        streak = telling.where(speaks.where(state.streak + 1, 0), state.streak)
        flips = streak >= raised.where(tuning.CLEAR_AFTER, tuning.RAISE_AFTER)
        raised_now = flips.where(1 - state.raised, state.raised)
        return state._replace(streak=flips.where(0, streak), raised=raised_now)
