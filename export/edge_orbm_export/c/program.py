"""The body of a C function, built from loops over tensors.

A tensor is only an expression until something needs it twice. So a chain of arithmetic becomes
one loop, and what a sum consumes at once, such as a distance to every regime, takes no memory.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod

from edge_orbm_export.c.text import indented

Shape = tuple[int, ...]
Index = Sequence[str]  # a C expression for each axis

_ARRAY = re.compile(r"@(\d+)")  # an array that has no place yet


@dataclass(frozen=True)
class Value:
    """A tensor. `name` is the variable that holds all of it, if one does."""

    kind: str
    shape: Shape
    element: Callable[[Index], str]
    name: str | None = None
    costly: bool = False  # reading an element does arithmetic

    @property
    def size(self) -> int:
        return prod(self.shape)

    def at(self, index: Index) -> str:
        """The element at `index`, with NumPy's broadcasting."""
        own = index[len(index) - len(self.shape) :]
        return self.element(["0" if n == 1 else i for i, n in zip(own, self.shape, strict=True)])


def array(kind: str, shape: Shape, name: str) -> Value:
    def element(index: Index) -> str:
        strides = [prod(shape[axis + 1 :]) for axis in range(len(shape))]
        steps = [(i, stride) for i, stride in zip(index, strides, strict=True) if i != "0"]
        return f"{name}[{' + '.join(i if n == 1 else f'{i} * {n}' for i, n in steps) or 0}]"

    return Value(kind, shape, element, name)


def scalar(kind: str, shape: Shape, name: str) -> Value:
    return Value(kind, shape, lambda _: name, name)


def loop(counter: str, count: int, body: list[str]) -> list[str]:
    head = f"for (int32_t {counter} = 0; {counter} < {count}; {counter}++)"
    return [f"{head} {{", indented(body), "}"] if len(body) > 1 else [head, indented(body)]


class Program:
    def __init__(self) -> None:
        self._statements: list[str] = []
        self._arrays: list[tuple[str, int]] = []

    def variable(self, kind: str, shape: Shape) -> Value:
        if prod(shape) == 1:
            name = f"s{len(self._statements)}"
            self._statements.append(f"{kind} {name};")
            return scalar(kind, shape, name)
        self._arrays.append((kind, prod(shape)))
        return array(kind, shape, f"@{len(self._arrays) - 1}")

    def for_each(self, shape: Shape, body: Callable[[Index], list[str]]) -> None:
        """Add one statement, which runs `body` for every index of `shape`."""
        index = ["0" if count == 1 else f"i{axis}" for axis, count in enumerate(shape)]
        lines = body(index)
        if prod(shape) == 1 and len(lines) > 1:
            lines = ["{", indented(lines), "}"]
        for counter, count in reversed(list(zip(index, shape, strict=True))):
            lines = lines if count == 1 else loop(counter, count, lines)
        self._statements.append("\n".join(lines))

    def copy(self, value: Value, into: Value | None = None) -> Value:
        target = into or self.variable(value.kind, value.shape)
        self.for_each(value.shape, lambda index: [f"{target.at(index)} = {value.at(index)};"])
        return target

    def for_reading(self, value: Value, reads: int) -> Value:
        """`value`, stored first if so many reads would work some element out twice."""
        return self.copy(value) if value.costly and reads > value.size else value

    def text(self) -> str:
        """The declarations and statements. Arrays that are never needed together share a place."""
        uses = [sorted(set(map(int, _ARRAY.findall(line)))) for line in self._statements]
        last_use = {number: at for at, numbers in enumerate(uses) for number in numbers}
        free: defaultdict[tuple[str, int], list[str]] = defaultdict(list)
        places: dict[int, str] = {}
        declarations: list[str] = []
        for at, numbers in enumerate(uses):
            for number in (number for number in numbers if number not in places):
                kind, size = form = self._arrays[number]
                if not free[form]:
                    free[form].append(f"a{len(declarations)}")
                    declarations.append(f"{kind} a{len(declarations)}[{size}];")
                places[number] = free[form].pop()
            for number in (number for number in numbers if last_use[number] == at):
                free[self._arrays[number]].append(places[number])
        body = indented([*declarations, *self._statements])
        return _ARRAY.sub(lambda found: places[int(found[1])], body)
