"""What every model can do: save, load, copy and report its size."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self

from edge_orbm.snapshot import Snapshot


class Model(ABC):
    """A model's snapshot is its whole state, so saving and copying are both made of it."""

    @abstractmethod
    def to_snapshot(self) -> Snapshot:
        """The state as it is now, with the class's name as its kind. Arrays may be views."""

    @classmethod
    @abstractmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        """A model that continues bit for bit, sharing no memory with `snapshot`."""

    @property
    def nbytes(self) -> int:
        """Bytes of state, fixed at construction."""
        return self.to_snapshot().nbytes

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one checksummed file, atomically."""
        self.to_snapshot().write(path)

    def __reduce__(self) -> tuple[Callable[[Snapshot], Self], tuple[Snapshot]]:
        return self.from_snapshot, (self.to_snapshot(),)
