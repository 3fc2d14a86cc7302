"""Guesses when the broker has stopped sending because it waits for acknowledgements."""

from math import inf

COMMON_WINDOW = 20
REFILL_SECONDS = 0.25


class Window:
    """A broker never says how many messages it lets go unacknowledged, so watch what it does.

    The window looks full when at least 20 messages are followed by silence, or when as many as
    last time arrive straight after they were acknowledged.
    """

    def __init__(self) -> None:
        self.ids: list[int] = []  # packet ids that await acknowledgement
        self._arrived = -inf
        self._size, self._emptied = 0, -inf

    def add(self, ids: list[int], clock: float) -> None:
        if ids:
            self.ids += ids
            self._arrived = clock

    def full_at(self, silence: float) -> float:
        """The time from which the window counts as full, if nothing more arrives."""
        if self.ids and len(self.ids) == self._size and self.is_cycling(self._arrived):
            return -inf
        return self._arrived + silence if len(self.ids) >= COMMON_WINDOW else inf

    def is_cycling(self, clock: float) -> bool:
        """The broker seems to be handing over a backlog, one window at a time."""
        return len(self.ids) <= self._size and clock - self._emptied < REFILL_SECONDS

    def empty(self, clock: float, *, maybe_full: bool) -> list[int]:
        ids, self.ids = self.ids, []
        if maybe_full and ids:
            self._size, self._emptied = len(ids), clock
        return ids
