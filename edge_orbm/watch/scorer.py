"""What the loop needs of a model: a monitor that learns, a frozen one, or an exported graph."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edge_orbm.faults import Catalogue
from edge_orbm.ingest.rows import Rows
from edge_orbm.verdict import STATUSES, Evidence, State
from edge_orbm.watch.strips import Values


class Reference(Protocol):
    """A model that does not learn, to compare rows with."""

    @property
    def spread(self) -> Values:
        """Of each channel's value less expected on healthy rows, or 0 if it is not judged."""

    def replay(self, values: Values) -> tuple[Values, Values]:
        """Each row's score and expected values, from a neutral state."""


def without_codes(expected: Values, values: Values, status: NDArray[np.integer]) -> Values:
    """Nothing is expected of a number that the model knows to mean "no reading"."""
    is_code = np.isfinite(values) & (status == STATUSES.index("missing"))
    return np.where(is_code, np.float32("nan"), expected)


class Scorer(Protocol):
    """`state`, `score`, `flags` and `explain` speak of the latest row."""

    @property
    def channels(self) -> Sequence[str]: ...

    @property
    def state(self) -> State: ...

    @property
    def score(self) -> float: ...

    @property
    def flags(self) -> NDArray[np.uint8]:
        """The `Flag` bits of each channel."""

    def summary(self) -> object:
        """A value that is quick to get, and differs whenever `state` or `flags` does."""

    @property
    def evidence(self) -> Values:
        """How far each channel is above what is expected, in standard deviations."""

    @property
    def faults(self) -> Catalogue: ...

    def advance(self, rows: Rows) -> int:
        """Score rows, up to the first that changes `state` or `flags`. Returns how many."""

    def restart(self) -> None:
        """Go back to a neutral state, after a gap."""

    def explain(self, top: int) -> list[Evidence]: ...

    @property
    def period(self) -> float:
        """Seconds a row."""

    @property
    def unjudged(self) -> list[str]:
        """Those of `channels` that cannot raise an alarm, such as counters."""

    def excuse(self, row: Values, worn: Values) -> bool:
        """Adjust and restart, if what it flags in `row` is a repair or the installation's offset.

        `worn` holds each channel's deviation in the latest spells. Returns whether it restarted.
        """

    def frozen(self) -> Reference | None:
        """The model as it is now, if it has learned enough to expect anything."""

    @property
    def has_baseline(self) -> bool: ...

    def baseline(self) -> Reference | None:
        """The model as it was approved, once there is one. Wear is measured against it."""
