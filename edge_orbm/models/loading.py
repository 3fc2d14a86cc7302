"""Snapshots back into models."""

import os
from typing import Any

import edge_orbm
from edge_orbm.errors import InputError
from edge_orbm.models.base import Model
from edge_orbm.snapshot import Snapshot


def load(path: str | os.PathLike[str]) -> Any:
    """Open a file written by any model's `save`."""
    return restore(Snapshot.read(path))


def restore(snapshot: Snapshot) -> Any:
    """The model that `snapshot` holds."""
    kind = getattr(edge_orbm, snapshot.kind, None)
    if not (isinstance(kind, type) and issubclass(kind, Model)):
        raise InputError(f"the snapshot holds a {snapshot.kind!r}, which this edge-orbm lacks")
    return kind.from_snapshot(snapshot)
