"""The contrastive-divergence rule."""

from edge_orbm.kernels.jit import Floats, inline
from edge_orbm.kernels.lanes import blocks


@inline
def add_contrast(
    weights: Floats,
    start: int,
    stop: int,
    rate: float,
    h: Floats,
    x: Floats,
    h_model: Floats,
    x_model: Floats,
) -> None:
    """weights[start:stop] += rate * (outer(h, x) - outer(h_model, x_model)), for a float32 rate.

    An odd range takes one more neuron with it, whose `h` and `h_model` must be zero.
    """
    for j in range(start, stop, 2):
        up, down = rate * h[j], rate * h_model[j]
        next_up, next_down = rate * h[j + 1], rate * h_model[j + 1]
        for c in blocks(weights.shape[1]):
            data, model = x[c], x_model[c]
            weights[j, c] = weights[j, c] + data * up - model * down
            weights[j + 1, c] = weights[j + 1, c] + data * next_up - model * next_down
