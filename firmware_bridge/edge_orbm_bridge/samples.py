"""What every decoder yields, and how it is driven."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

BLOCK_CELLS = 500_000  # bounds a block, and so memory, whatever the layout


class Block(NamedTuple):
    """Rows in time order, with a column for each parameter."""

    time: NDArray[np.float64]
    values: NDArray[np.float64]  # NaN where there is no sample, or a bad one
    sampled: NDArray[np.bool_]  # true where there is a sample, good or bad


class Decoder(Protocol):
    """Bytes to blocks, with no I/O. How the bytes are cut into chunks never changes the rows."""

    names: tuple[str, ...]
    counts: Counter[str]  # what was decoded and what was lost, by kind
    has_clock: bool  # whether the bytes alone give times in seconds
    patience: float  # seconds of silence after which a live stream has broken off

    def feed(self, data: bytes, now: float | None = None) -> Iterator[Block]:
        """Given `now`, the Unix time at which `data` arrived, rows carry Unix time too."""

    def flush(self) -> Iterator[Block]:
        """The stream ended or broke off: give up what was held back. Feeding may go on."""

    def diagnose(self) -> str:
        """The likely reason that no row has come out."""
