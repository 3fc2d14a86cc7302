"""Piecewise-linear scaling, as a sum of ramps."""

from edge_orbm.kernels.jit import Floats, bulk_kernel
from edge_orbm.kernels.lanes import blocks, fill, maximum, minimum, where
from edge_orbm.kernels.layer import copy_row, is_finite

# The first axis of `ramps[part, ramp, channel]`.
FOOT, SLOPE, RISE = range(3)


@bulk_kernel
def scale_rows(ramps: Floats, rows: Floats, work: Floats, out: Floats) -> None:
    """Scale each row into `out`, leaving missing values as they are. `work` is a padded row."""
    for i in range(len(rows)):
        copy_row(rows[i], work, rows.shape[1])
        for c in blocks(len(work)):
            values, height = work[c], fill(0)
            for k in range(ramps.shape[1]):
                climb = (values - ramps[FOOT, k, c]) * ramps[SLOPE, k, c]
                height += minimum(maximum(climb, 0), ramps[RISE, k, c])
            work[c] = where(is_finite(values), height, values)
        copy_row(work, out[i], rows.shape[1])
