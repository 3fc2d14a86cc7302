"""The RBM: Gaussian visible units for the channels, and Gaussian hidden units that grow.

With orthonormal weights W, hidden activity h = W v and P the inverse of the sum of h h', the
gradient of its free energy is MASS W' P h + (v - W' h) / LEFTOVER. For each channel, that over
PRECISION is how far the channel is from what the others predict.
"""

from typing import Any

import numpy as np

from edge_orbm.kernels.cd import add_contrast
from edge_orbm.kernels.jit import Floats, inline, routine
from edge_orbm.kernels.lanes import blocks, fill, total
from edge_orbm.kernels.layer import flushed
from edge_orbm.kernels.linear import add_outer, combine, dot, project
from edge_orbm.kernels.monitor import layout as at
from edge_orbm.kernels.monitor import tuning
from edge_orbm.kernels.monitor.layout import Scalars
from edge_orbm.kernels.rls import apply_covariance, grow_from_residual, step_covariance

_GOLDEN_RATIO = (1 + 5**0.5) / 2  # its multiples are spread evenly, and in step with no period


@routine
def gradient(s: Scalars, t: Floats, u: Floats, source: int, target: int) -> None:
    """t[target] = the gradient of the free energy at t[source]."""
    weights, neurons = t[at.WEIGHTS :], int(s[at.NEURONS])
    hidden, pull, spare = u[at.HIDDEN], u[at.HIDDEN_GAIN], t[at.SPARE]
    project(weights, neurons, t[source], hidden)
    apply_covariance(u[at.COVARIANCE :], neurons, hidden, pull)
    for c in blocks(neurons):
        pull[c] *= s[at.MASS]
    if neurons == s[at.WIDTH]:  # nothing is left over
        combine(weights, neurons, pull, t[target])
        return
    combine(weights, neurons, hidden, spare)
    stiffness = 1 / s[at.LEFTOVER]
    for c in blocks(len(spare)):
        spare[c] = (t[source, c] - spare[c]) * stiffness
    # The stiffness magnifies rounding, so what the neurons can see of the residual is taken out.
    project(weights, neurons, spare, hidden)
    for c in blocks(neurons):
        pull[c] -= hidden[c]
    combine(weights, neurons, pull, t[target])
    for c in blocks(len(spare)):
        t[target, c] += spare[c]


@inline
def weigh_evidence(s: Scalars, t: Floats, u: Floats) -> None:
    """Set EVIDENCE from OFFSET, first moving what is not WATCHED to its most likely value.

    That is a few steps of conjugate gradients, which for one missing channel is exact at once.
    """
    gradient(s, t, u, at.OFFSET, at.EVIDENCE)
    before = np.float32(np.inf)
    for _ in range(tuning.FILL_STEPS):
        energies = fill(0)
        for c in blocks(t.shape[1]):
            pull = (1 - t[at.WATCHED, c]) * t[at.EVIDENCE, c]
            t[at.RESIDUAL, c] = pull / t[at.PRECISION, c]
            energies += t[at.RESIDUAL, c] * pull
        energy = total(energies)
        if energy < tuning.FILLED:
            return
        for c in blocks(t.shape[1]):
            t[at.DIRECTION, c] = t[at.RESIDUAL, c] + t[at.DIRECTION, c] * (energy / before)
        gradient(s, t, u, at.DIRECTION, at.RESPONSE)
        length = energy / max(
            dot(t[at.DIRECTION], t[at.RESPONSE], t.shape[1]), energy * tuning.FILLED
        )
        for c in blocks(t.shape[1]):
            t[at.OFFSET, c] -= t[at.DIRECTION, c] * length
            t[at.EVIDENCE, c] -= t[at.RESPONSE, c] * length
        before = energy


@inline
def learn_network(s: Scalars, t: Floats, u: Floats, weight: float) -> None:
    """Learn the row, filled in, with a new neuron if the present ones cannot reconstruct it."""
    # Float32 would round a smaller step unevenly, so such rows are sampled and count for more.
    least = s[at.MASS] * tuning.LEAST_STEP
    if weight < least * (s[at.LEARNED] * _GOLDEN_RATIO % 1):
        return
    weight = max(weight, least)
    s[at.MASS] += weight
    rate = weight / s[at.MASS]
    root = np.sqrt(weight * (1 - rate))
    for c in blocks(t.shape[1]):
        gap = flushed(t[at.Z, c] - t[at.BIAS, c])
        t[at.BIAS, c] += gap * rate
        t[at.VISIBLE, c] = (gap - (t[at.CENTRE, c] - t[at.BIAS, c]) * tuning.WITHIN) * root
    error = _absorb(s, t, u, tuning.NEURON_NOVELTY**2 * (s[at.WIDTH] - s[at.NEURONS]) * weight)
    unexplained = error / weight / max(s[at.WIDTH] - s[at.NEURONS], 1) + tuning.RIDGE_SHARE
    s[at.LEFTOVER] += (unexplained - s[at.LEFTOVER]) * min(3 * rate, 1)

    # Each channel is tended in turn, as often as the network grows by an eighth.
    s[at.TENDING_DUE] += min(max(8 * s[at.WIDTH] * rate, 1 / 16), 8)
    while s[at.TENDING_DUE] >= 1:
        s[at.TENDING_DUE] -= 1
        s[at.TENDED] = (s[at.TENDED] + 1) % s[at.WIDTH]
        tend(s, t, u, int(s[at.TENDED]), 1.0)


@routine
def _absorb(s: Scalars, t: Floats, u: Floats, novelty: float) -> Any:
    """One step of the learning rule on VISIBLE. Returns its squared reconstruction error."""
    weights, covariance, neurons = t[at.WEIGHTS :], u[at.COVARIANCE :], int(s[at.NEURONS])
    visible, residual, response = t[at.VISIBLE], t[at.RESIDUAL], t[at.RESPONSE]
    hidden, gain, spare = u[at.HIDDEN], u[at.HIDDEN_GAIN], u[at.HIDDEN_SPARE]
    project(weights, neurons, visible, hidden)
    if neurons == s[at.WIDTH]:  # reconstruction is exact, so only P has anything to learn
        _step_covariance(u, neurons)
        return np.float32(0)
    combine(weights, neurons, hidden, response)
    for c in blocks(len(visible)):
        residual[c] = visible[c] - response[c]
    error = dot(residual, residual, len(visible))
    if error > novelty and neurons < s[at.CAPACITY]:
        _take_out_reconstruction(s, t, u)
        hidden[neurons] = grow_from_residual(weights, covariance, neurons, residual, np.inf)
        covariance[neurons, neurons] = 1 / (s[at.MASS] * s[at.LEFTOVER] + tuning.RIDGE_ROWS)
        for c in blocks(len(visible)):
            response[c], residual[c] = visible[c], fill(0)
        neurons, error = neurons + 1, np.float32(0)
        s[at.NEURONS] = neurons
    _step_covariance(u, neurons)
    if s[at.USE_CD]:
        project(weights, neurons, response, spare)
        rate = 1 / (s[at.MASS] + dot(visible, visible, len(visible)) * tuning.CD_DAMPING)
        add_contrast(weights, 0, neurons, np.float32(rate), hidden, visible, spare, response)
        return error
    size = dot(gain, gain, neurons)
    if size * error > 1e-9:  # turn the step into a rotation, as Abed-Meraim's OPAST does
        _take_out_reconstruction(s, t, u)
        shrink = 1 / np.sqrt(1.0 + size * error)
        combine(weights, neurons, gain, response)
        for c in blocks(len(visible)):
            residual[c] = residual[c] * shrink + response[c] * ((shrink - 1) / size)
    add_outer(weights, neurons, gain, residual)
    return error


@inline
def _step_covariance(u: Floats, neurons: int) -> None:
    """Take HIDDEN into P, with no forgetting, and leave the gain in HIDDEN_GAIN."""
    covariance, gain = u[at.COVARIANCE :], u[at.HIDDEN_GAIN]
    leverage = apply_covariance(covariance, neurons, u[at.HIDDEN], gain)
    step_covariance(covariance, neurons, gain, leverage, 1.0, 1e6)


@routine
def _take_out_reconstruction(s: Scalars, t: Floats, u: Floats) -> None:
    """Make RESIDUAL orthogonal to the neurons, where rounding has left it only nearly so."""
    weights, neurons = t[at.WEIGHTS :], int(s[at.NEURONS])
    project(weights, neurons, t[at.RESIDUAL], u[at.HIDDEN_SPARE])
    combine(weights, neurons, u[at.HIDDEN_SPARE], t[at.SPARE])
    for c in blocks(t.shape[1]):
        t[at.RESIDUAL, c] -= t[at.SPARE, c]


@routine
def tend(s: Scalars, t: Floats, u: Floats, channel: int, factor: float) -> None:
    """Rescale a channel, top up the noise that the network sees in it, and measure its PRECISION.

    The noise keeps P bounded, and keeps channels that agree exactly from being hair triggers. It
    also stops the others from leaning on a slow channel, which soon seems to follow anything.
    """
    _rescale(s, t, u, channel, factor)
    for c in blocks(t.shape[1]):
        t[at.VISIBLE, c] = fill(0)
    t[at.RIDGE, channel] *= min(factor * factor, 1)
    wanted = (tuning.RIDGE_SHARE + t[at.FLOOR, channel] ** 2) * s[at.MASS] + tuning.RIDGE_ROWS
    if factor == 1:  # otherwise PRECISION is still in the old scale
        slowness = max(t[at.SPREAD_SLOW, channel] / t[at.SPREAD_BAND, channel] - tuning.STEADY, 0)
        rows = min(slowness * tuning.WANDER_ROWS, tuning.MOST_WANDER_ROWS, s[at.MASS] / 2)
        wanted += rows / t[at.PRECISION, channel]
    if wanted > t[at.RIDGE, channel] * 1.01:
        t[at.VISIBLE, channel] = np.sqrt(wanted - t[at.RIDGE, channel])
        t[at.RIDGE, channel] = wanted
        _absorb(s, t, u, np.inf)
    t[at.VISIBLE, channel] = 1
    gradient(s, t, u, at.VISIBLE, at.RESPONSE)
    t[at.PRECISION, channel] = max(t[at.RESPONSE, channel], 0.1)


@inline
def _rescale(s: Scalars, t: Floats, u: Floats, channel: int, factor: float) -> None:
    """Become the network that would have been learned with one channel `factor` times as large.

    That stretches W along one axis, and P takes up the stretch. Making W orthonormal again along
    that axis also removes what rounding has added there, which is the point when `factor` is 1.
    """
    weights, covariance, neurons = t[at.WEIGHTS :], u[at.COVARIANCE :], int(s[at.NEURONS])
    axis, pull, error = u[at.HIDDEN], u[at.HIDDEN_GAIN], u[at.HIDDEN_SPARE]
    along, mend = t[at.RESPONSE], t[at.RESIDUAL]
    for j in range(neurons):
        axis[j] = weights[j, channel]
        weights[j, channel] *= factor
    reach = dot(axis, axis, neurons)
    if reach < 1e-12:
        return
    for c in blocks(neurons):
        axis[c] /= np.sqrt(reach)

    combine(weights, neurons, axis, along)
    project(weights, neurons, along, error)
    length = dot(error, axis, neurons)
    for c in blocks(neurons):
        error[c] -= axis[c] * length
    combine(weights, neurons, error, mend)
    for c in blocks(len(mend)):
        mend[c] = (along[c] - mend[c]) / np.sqrt(length) - along[c]
    add_outer(weights, neurons, axis, mend)
    if factor == 1:
        return

    by = 1 / np.sqrt(length) - 1
    leverage = apply_covariance(covariance, neurons, axis, pull)
    for c in blocks(neurons):
        pull[c] = (pull[c] + axis[c] * (by * leverage / 2)) * by
    for j in range(neurons):
        for other in range(j + 1):  # each pair once, so that P stays exactly symmetric
            change = axis[j] * pull[other] + pull[j] * axis[other]
            covariance[other, j] = covariance[j, other] = covariance[j, other] + change
