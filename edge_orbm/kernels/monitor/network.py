"""The RBM: Gaussian visible units for the channels, and Gaussian hidden units that grow.

It learns orthonormal `weights` and the `scatter` of its hidden units. From these the judge gets
`couplings` J and each channel's `stiffness` K, and with them the free energy (v'Kv - |Jv|²) / 2.
Its gradient, over `precision`, is how far each channel is from what the others predict. Where it
fits, `couplings` holds the whole of K - J'J, which is quicker.
"""

from typing import Any

import numpy as np

from edge_orbm.kernels.cd import add_contrast
from edge_orbm.kernels.jit import Floats, inline, routine
from edge_orbm.kernels.lanes import blocks, fill, maximum, minimum, total, where
from edge_orbm.kernels.layer import flushed
from edge_orbm.kernels.linear import add_combination, add_outer, combine, dot, project
from edge_orbm.kernels.monitor.constants import (
    CLIP,
    FILL_STEPS,
    NEURON_NOVELTY,
    RIDGE,
    RIDGE_ROWS,
    SLACK,
)
from edge_orbm.kernels.monitor.readings import within
from edge_orbm.kernels.monitor.view import View, channels
from edge_orbm.kernels.rls import apply_covariance, grow_from_residual, step_covariance


@inline
def is_dense(m: View) -> bool:
    return len(m.reading) == len(m.hidden)


@routine
def gradient(m: View, offset: Floats, out: Floats) -> None:
    if is_dense(m):
        combine(m.couplings, int(m.width), offset, out)
        return
    neurons = int(m.known_neurons)
    project(m.couplings, neurons, offset, m.hidden)
    for j in blocks(neurons):
        m.hidden[j] = -m.hidden[j]
    for c in channels(m):
        out[c] = offset[c] * m.stiffness[c]
    add_combination(m.couplings, 0, neurons, m.hidden, out)


@inline
def weigh_evidence(m: View) -> None:
    """Set what the trusted others predict of each channel (`likely`), and its `deviation`."""
    unknown = suspects = fill(0)
    for c in channels(m):
        guess = m.filled[c] * m.used[c]
        m.offset[c] = where(m.trusted[c] > 0, m.scaled[c] - m.centre[c], guess)
        unknown += m.used[c] - m.trusted[c]
        suspects += m.watched[c] - m.trusted[c]
    gradient(m, m.offset, m.evidence)
    if total(unknown):
        _fill_in(m, m.offset, m.evidence, m.trusted)
    for c in channels(m):
        m.filled[c] = flushed(within(m.offset[c], SLACK))
        m.deviation[c] = m.evidence[c] / m.precision[c] * m.trusted[c]
        likely = m.centre[c] + m.offset[c] - m.deviation[c]
        m.likely[c] = minimum(maximum(likely, m.lowest[c]), m.highest[c])
    if total(suspects):
        _weigh_suspects(m)


@routine
def _fill_in(m: View, offset: Floats, evidence: Floats, known: Floats) -> None:
    """Move the channels that are not `known` to their likeliest values, by conjugate gradients."""
    before = np.float32(np.inf)
    for _ in range(FILL_STEPS):
        energies = fill(0)
        for c in channels(m):
            m.residual[c] = (m.used[c] - known[c]) * evidence[c] / m.precision[c]
            energies += m.residual[c] * evidence[c]
        energy = total(energies)
        if energy < RIDGE:
            return
        for c in channels(m):
            m.direction[c] = m.residual[c] + m.direction[c] * (energy / before)
        gradient(m, m.direction, m.response)
        length = energy / max(dot(m.direction, m.response, len(m.response)), energy * RIDGE)
        for c in channels(m):
            offset[c] -= m.direction[c] * length
            evidence[c] -= m.response[c] * length
        before = energy


@inline
def _weigh_suspects(m: View) -> None:
    """A blamed channel deviates only as far as both the trusted channels and all of them say.

    Two that always agree would otherwise never be cleared, since neither could vouch for the other.
    One that is plainly off vouches for none, or its fault would cancel that of a neighbour.
    """
    for c in channels(m):
        gap = (m.scaled[c] - m.centre[c] - m.offset[c]) * (m.watched[c] - m.trusted[c])
        plain = abs(gap) > SLACK
        m.deviation[c] += where(plain, gap, 0)
        m.gap[c], m.say[c] = where(plain, 0, gap), where(plain, 0, m.watched[c])
    gradient(m, m.gap, m.pull)
    _fill_in(m, m.gap, m.pull, m.say)
    for c in channels(m):
        gap = m.gap[c] * m.say[c]
        agreed = maximum(m.pull[c] / m.precision[c], minimum(gap, 0))
        m.deviation[c] += minimum(agreed, maximum(gap, 0))


@inline
def learn_network(m: View, weight: float) -> None:
    """Learn the row's offset from its regime, with a new neuron if the others cannot rebuild it."""
    m.mass += weight
    visible, hidden, neurons = m.offset, m.hidden, int(m.neurons)
    root, used = np.sqrt(weight), fill(0)
    for c in channels(m):
        visible[c] = flushed(within(m.scaled[c] - m.centre[c], CLIP) * m.used[c] * root)
        m.squares[c] += visible[c] * visible[c]
        m.guessed[c] += (1 - m.trusted[c]) * weight
        used += m.used[c]
    project(m.weights, neurons, visible, hidden)
    if neurons < total(used):  # otherwise reconstruction is exact, and no rule has an error to mend
        neurons = _learn_weights(m, NEURON_NOVELTY**2 * (total(used) - neurons) * weight)
    for j in range(neurons):
        for other in blocks(neurons):
            m.fresh_scatter[j, other] += hidden[other] * hidden[j]


@routine
def _learn_weights(m: View, novelty: float) -> int:
    weights, visible, residual, neurons = m.weights, m.offset, m.residual, int(m.neurons)
    error = _reconstruct(m, visible, m.hidden)
    if error > novelty and neurons < m.capacity:
        project(weights, neurons, residual, m.hidden_spare)  # once more, for what rounding left
        if _reconstruct(m, residual, m.hidden_spare) > novelty:
            prior = 1 / RIDGE_ROWS
            m.hidden[neurons] = grow_from_residual(weights, m.inverse, neurons, residual, prior)
            m.neurons += 1
            return neurons + 1
        return neurons
    for c in channels(m):
        m.unexplained[c] += residual[c] * residual[c]
    if m.use_cd:
        project(weights, neurons, m.response, m.hidden_spare)
        # A large row takes a shorter step, or it would overshoot.
        rate = np.float32(1 / (m.mass + dot(visible, visible, len(visible)) * CLIP))
        add_contrast(weights, 0, neurons, rate, m.hidden, visible, m.hidden_spare, m.response)
    else:
        leverage = apply_covariance(m.inverse, neurons, m.hidden, m.hidden_gain)
        step_covariance(m.inverse, neurons, m.hidden_gain, leverage, 1.0, 1 / RIDGE)
        add_outer(weights, neurons, m.hidden_gain, residual)
    return neurons


@inline
def _reconstruct(m: View, visible: Floats, hidden: Floats) -> Any:
    """Reconstruct into `response`, with the rest in `residual`. Returns the rest's square."""
    combine(m.weights, int(m.neurons), hidden, m.response)
    for c in channels(m):
        m.residual[c] = flushed(visible[c] - m.response[c])
    return dot(m.residual, m.residual, len(visible))
