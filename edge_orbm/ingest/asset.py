"""An asset as it is heard live: its rows, and when its messages arrive."""

from math import inf

import msgspec

from edge_orbm.ingest.assembler import SILENCE, Assembler

WAIT = 2.0  # seconds after an asset's last message at which its open row closes
MIN_QUIET, QUIET_PAUSES = 10.0, 3


class Asset(msgspec.Struct):
    assembler: Assembler
    skew: float | None = None  # the latest stamp less its arrival
    heard: float = -inf
    pause: float = 0.0  # the latest silence longer than WAIT
    resumed: float = -inf  # when that silence ended
    quiet: float | None = None  # as the user set it

    def time(self, stamp: float | None, now: float) -> float:
        """A message's time. One with no stamp goes by its arrival, on the stamps' time line."""
        if stamp is None:
            return now + (self.skew or 0.0)
        if self.skew is None:
            self.assembler.shift(stamp - now)
        self.skew = stamp - now
        return stamp

    def hear(self, now: float, quiet: float | None) -> None:
        if WAIT < now - self.heard < inf:
            self.pause, self.resumed = now - self.heard, now
        self.heard, self.quiet = now, quiet

    def is_quiet(self, now: float) -> bool:
        usual = QUIET_PAUSES * self.pause if self.heard - self.resumed < MIN_QUIET else 0.0
        least = MIN_QUIET if self.assembler.periodic else SILENCE
        gone = self.assembler.dead and not self.assembler.fresh
        return gone or now - self.heard > (self.quiet or max(usual, least))
