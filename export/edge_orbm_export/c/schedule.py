"""Orders a function's statements so that as many as possible share a loop.

A hundred loops over the channels would spend most of their time loading and storing. In one loop,
what only that loop needs stays in a register, and takes no memory.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile

COUNTER = "i"
_USE = re.compile(r"([@$]\d+)(\[i\])?")  # a variable, and whether it is taken at the counter


@dataclass(frozen=True)
class Statement:
    """With a `count`, it is the body of a loop that long, over `COUNTER`.

    Variables are written `@1`, or `$1` if they lie outside the function.
    """

    text: str
    writes: str | None
    count: int | None = None
    guard: str = ""  # the condition on which it runs, if any

    @cached_property
    def uses(self) -> dict[str, bool]:
        """Each variable, and whether one turn of the loop touches only its own element."""
        found: dict[str, bool] = {}
        for name, at_counter in _USE.findall(f"{self.guard} {self.text}"):
            found[name] = found.get(name, True) and bool(at_counter and self.count)
        return found


def in_groups(statements: list[Statement]) -> list[list[Statement]]:
    """Each group is one statement or one loop. Each runs early, unless waiting saves memory."""
    users: defaultdict[str, list[tuple[int, Statement]]] = defaultdict(list)
    groups: defaultdict[tuple[int, int, str], list[Statement]] = defaultdict(list)
    for number, this in enumerate(statements):
        time = 0
        for name in this.uses:
            for then, earlier in users[name]:
                if name in (this.writes, earlier.writes):
                    is_alike = (this.count, this.guard) == (earlier.count, earlier.guard)
                    shares = is_alike and this.uses[name] and earlier.uses[name]
                    time = max(time, then + bool(earlier.count and not shares))
        time += time % 2 != bool(this.count)  # loops take the odd times
        groups[time, this.count or number, this.guard].append(this)
        for name in this.uses:
            users[name].append((time, this))
    ordered = [groups[key] for key in sorted(groups)]
    for this in reversed(statements):
        _put_off(this, ordered)
    return [group for group in ordered if group]


def _put_off(this: Statement, groups: list[list[Statement]]) -> None:
    """Move it to the loop that first needs it, unless what it reads would be kept for longer."""
    if not (this.writes and this.writes.startswith("@") and this.uses[this.writes]):
        return
    placed = [(time, each) for time, group in enumerate(groups) for each in group]
    (now, _), *later = dropwhile(lambda pair: pair[1] is not this, placed)
    then, user = next((pair for pair in later if this.writes in pair[1].uses), (now, this))
    if then == now or (user.count, user.guard) != (this.count, this.guard):
        return
    by_element = {name for name, at_counter in this.uses.items() if at_counter}
    kept = {name for time, each in later if time >= then for name in each.uses}
    changed = {each.writes for time, each in later if time < then + (each.writes not in by_element)}
    if (
        all(name in kept or name.startswith("$") for name in by_element)
        and all(each.uses.get(this.writes, True) for each in groups[then])
        and changed.isdisjoint(this.uses)
    ):
        groups[now] = [each for each in groups[now] if each is not this]
        groups[then].insert(0, this)
