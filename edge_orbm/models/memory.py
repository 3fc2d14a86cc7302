"""A monitor's arrays: how they start, how they are stored, and what they mean as matrices."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edge_orbm.kernels.jit import Floats, aligned_zeros
from edge_orbm.kernels.lanes import padded
from edge_orbm.kernels.monitor import layout as at
from edge_orbm.snapshot import Arrays

_FIRST_SCALARS = {
    at.LEFTOVER: 1,
    at.USUAL_DISTANCE: 1,
    at.USUAL_ENERGY: 1,
    at.SCORE_MEAN: 12,
    at.THRESHOLD: 50,
    at.GATE: -1,
}
_FIRST_ROWS = {
    at.GAIN: 1,
    at.PRECISION: 1,
    at.NOISE: 1,
    at.SPREAD: 1,
    at.SPREAD_QUICK: 0.3,
    at.SPREAD_SLOW: 0.2,
    at.SPREAD_BAND: 0.1,
    at.STUCK_AFTER: np.inf,
    at.REST: np.nan,
    at.X: np.nan,
    at.INPUT: np.nan,  # its padding is copied to X too
    at.STATUS: at.MISSING,
}


def _named(first: str, stop: str) -> dict[str, int]:
    """The layout's names from `first` up to `stop`, in lower case, with their places."""
    names = list(vars(at))
    return {n.lower(): getattr(at, n) for n in names[names.index(first) : names.index(stop)]}


_STORED_SCALARS = _named("USE_CD", "SCALAR_COUNT")
_STORED_ROWS = _named("ORIGIN", "INPUT")


@dataclass(frozen=True)
class Memory:
    """The three arrays that `kernels.monitor.layout` describes."""

    s: at.Scalars
    t: Floats
    u: Floats

    @classmethod
    def blank(cls, width: int, capacity: int) -> Self:
        s = np.zeros(at.SCALAR_COUNT)
        t = aligned_zeros(at.WEIGHTS + padded(capacity), padded(width))
        u = aligned_zeros(at.COVARIANCE + padded(capacity), padded(max(capacity, at.REGIMES)))
        for array, firsts in ((s, _FIRST_SCALARS), (t, _FIRST_ROWS)):
            for place, value in firsts.items():
                array[place] = value
        s[at.WIDTH], s[at.CAPACITY] = width, capacity
        return cls(s, t, u)

    @property
    def nbytes(self) -> int:
        return self.s.nbytes + self.t.nbytes + self.u.nbytes

    @property
    def rows(self) -> Floats:
        """`t` without its padding."""
        return self.t[:, : int(self.s[at.WIDTH])]

    @property
    def weights(self) -> Floats:
        return self.rows[at.WEIGHTS :][: int(self.s[at.NEURONS])]

    @property
    def covariance(self) -> Floats:
        neurons = int(self.s[at.NEURONS])
        return self.u[at.COVARIANCE :][:neurons, :neurons]

    def regimes(self) -> tuple[Floats, Floats, Floats]:
        """Their centres, noise levels and visits."""
        count = int(self.s[at.REGIME_COUNT])
        rows = self.rows
        return rows[at.CENTRES :][:count], rows[at.NOISES :][:count], self.u[at.VISITS, :count]

    def precision(self) -> NDArray[np.float64]:
        """The matrix that turns an offset into evidence: the network's inverse covariance."""
        weights = self.weights.astype(np.float64)
        outside = (np.eye(weights.shape[1]) - weights.T @ weights) * (len(weights) < len(weights.T))
        inside = weights.T @ self.covariance @ weights * self.s[at.MASS]
        return inside + (outside - outside @ weights.T @ weights) / self.s[at.LEFTOVER]  # type: ignore[no-any-return]

    def scalars(self) -> dict[str, float]:
        return {name: float(self.s[place]) for name, place in _STORED_SCALARS.items()}

    def arrays(self) -> Arrays:
        """Views of all that is not scratch. Names, not places, so that the layout can change."""
        rows = self.rows
        centres, noises, visits = self.regimes()
        return {name: rows[place] for name, place in _STORED_ROWS.items()} | {
            "centres": centres,
            "noises": noises,
            "visits": visits,
            "owed": self.u[at.OWED, : at.REGIMES],
            "weights": self.weights,
            "covariance": self.covariance,
        }

    def fill(self, scalars: dict[str, float], arrays: Arrays) -> Self:
        """Take what `scalars` and `arrays` gave, of this many channels or of the first few."""
        for name, place in _STORED_SCALARS.items():
            self.s[place] = scalars[name]
        for name, view in self.arrays().items():
            view[..., : arrays[name].shape[-1]] = arrays[name]
        return self
