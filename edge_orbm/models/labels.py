"""Class labels: whole numbers, booleans or text."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_orbm.errors import InputError

MAX_CLASSES = 1000
Labels = NDArray[Any]


def as_labels(y: Any, rows: int) -> Labels:
    """One label for each of `rows` rows."""
    labels = y if isinstance(y, np.ndarray) else np.array(y, dtype=object)
    if labels.shape != (rows,):
        raise InputError(f"expected {rows} labels, one a row, not the shape {labels.shape}")
    if labels.dtype.kind in "OT":
        values = labels.tolist()
        are_text = {isinstance(value, str) for value in values}
        if len(are_text) > 1 or any(np.ndim(v) for v in values if not np.isscalar(v)):
            raise InputError("labels must be all text or all numbers, with none missing")
        labels = np.array(values)
    kind = labels.dtype.kind
    if kind not in "biufU" or (kind == "f" and not _are_whole(labels)):
        raise InputError("labels must be whole numbers, booleans or text, with none missing")
    return labels


def _are_whole(values: Labels) -> bool:
    return bool((np.isfinite(values) & (values == np.floor(values))).all())


def merged(classes: Labels, labels: Labels) -> Labels:
    """The sorted classes that there are once `labels` have been seen too."""
    if not len(labels):
        return classes
    if len(classes) and (classes.dtype.kind == "U") != (labels.dtype.kind == "U"):
        raise InputError("labels must be all text or all numbers, like the earlier ones")
    union = np.union1d(classes, labels) if len(classes) else np.unique(labels)
    if len(union) > MAX_CLASSES:
        raise InputError(f"there are {len(union):,} classes, and the limit is {MAX_CLASSES:,}")
    return union
