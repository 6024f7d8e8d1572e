"""Writes `.pc` text, with the plainest kind of leaf that says each function."""

import math
from collections.abc import Iterable, Iterator, Sequence

from pcli_formats.record import BASES, EXPONENTIAL, LEAF, NORMAL, POLYNOMIAL, PRODUCT, SUM, T3, Record
from pcli_formats.text.leaves import EVERYWHERE, SPLINE_KEYS
from pcli_formats.text.reader import VERSION, seal
from pcli_formats.text.words import quoted, show_number, show_weight


def write(record: Record) -> bytes:
    lines = [f"circuit {VERSION}"]
    lines += [f"made {quoted(key)} {quoted(value)}" for key, value in record.provenance.items()]
    for name, states in record.variables:
        lines.append(" ".join(["var", quoted(name), "categorical" if states else "real", *map(quoted, states)]))
    lines += _units(record)
    signed = (
        record.negative_weights,
        record.negative_entries,
        record.negative_leaves,
        record.odd,
        record.exponents[:, 1:],
    )
    signed_groups = any(factor.min() < 0 for group in record.groups for factor in group.factors)
    if record.properties.get("non_negative") and (signed_groups or any(flags.any() for flags in signed)):
        lines.append(f"known non_negative {seal(lines)}")  # no check could find out that this is a square
    return ("\n".join(lines) + "\n").encode()


def _units(record: Record) -> Iterator[str]:
    names = [f"u{unit}" for unit in range(len(record.kinds))]
    leaves, groups = _Leaves(record), {group.first: group for group in record.groups}
    offsets, inputs = record.offsets.tolist(), record.inputs.tolist()
    logs, negative = record.log_weights.tolist(), record.negative_weights.tolist()
    for unit, kind in enumerate(record.kinds.tolist()):
        edges = range(offsets[unit], offsets[unit + 1])
        if kind == LEAF:
            definition = leaves.next()
            yield from leaves.needed()
        elif kind == SUM:
            definition = "sum " + " ".join(f"{show_weight(logs[e], negative[e])}*{names[inputs[e]]}" for e in edges)
        elif kind == PRODUCT:
            definition = " ".join(["product", *(names[inputs[e]] for e in edges)])
        elif group := groups.get(unit):
            sides = (",".join(names[below] for below in side) for side in (group.left, group.right))
            weights = (f"weights={'x'.join(map(str, f.shape))}:{_listed(f.ravel().tolist())}" for f in group.factors)
            definition = "dense left={} right={} ".format(*sides) + " ".join(weights)
            for k in range(math.prod(map(len, group.factors))):
                names[unit + k] = f"u{unit}[{k}]"
        else:
            continue
        yield f"u{unit} = {definition}"


def _listed(values: Iterable[float], separator: str = ",") -> str:
    return separator.join(map(show_number, values))


class _Leaves:
    """Gives the leaves' definitions in order."""

    def __init__(self, record: Record) -> None:
        self.record, self.variables = record, iter(record.leaf_variables.tolist())
        self.entry = self.real = 0
        self.functions: dict[tuple[str, int], str] = {}
        self.pending: list[str] = []

    def needed(self) -> list[str]:
        """The definitions of the functions that the latest leaf was the first to use."""
        pending, self.pending = self.pending, []
        return pending

    def next(self) -> str:
        name, states = self.record.variables[next(self.variables)]
        if not states:
            self.real += 1
            return self._real(quoted(name), self.real - 1)
        entries = slice(self.entry, self.entry + len(states))
        self.entry = entries.stop
        values = list(
            map(show_weight, self.record.log_entries[entries].tolist(), self.record.negative_entries[entries].tolist())
        )
        if "1" in values and values.count("0") == len(values) - 1:
            return f"indicator {quoted(name)} {quoted(states[values.index('1')])}"
        return f"categorical {quoted(name)} {' '.join(values)}"

    def _real(self, variable: str, leaf: int) -> str:
        record = self.record
        (low, high), negative = record.intervals[leaf].tolist(), bool(record.negative_leaves[leaf])
        flows = [flow for flow in record.factors[leaf].tolist() if flow >= 0]
        (scale, *powers), *logs = record.exponents[leaf, :, : 1 + len(flows)].tolist()
        logs = [row for row in logs if row[0] != 1 or any(row[1:])]
        within = "" if (low, high) == EVERYWHERE else f" within={_listed((low, high))}"
        if not low < high or scale == -math.inf:
            return f"polynomial {variable} 0"
        if not flows and not logs:
            if not negative and scale == -math.log(high - low):
                return f"uniform {variable} low={show_number(low)} high={show_number(high)}"
            if abs(scale) < 680:
                return f"polynomial {variable} {show_weight(scale, negative)}{within}"
        signs = record.odd[leaf].tolist()
        if (scale, powers, negative, logs) == (0, [1], False, []) and signs[0] == (
            record.bases[flows[0]] == POLYNOMIAL
        ):
            return self._flow(variable, flows[0]) + within
        items = self._monomial(variable, flows, scale, powers, negative, signs)
        items += [f"log({'*'.join(self._monomial(variable, flows, row[0], row[1:])) or 1})" for row in logs]
        return f"derived {variable} {'*'.join(items) or 1}{within}"

    def _monomial(
        self,
        variable: str,
        flows: list[int],
        scale: float,
        powers: list[float],
        negative: bool = False,
        odd: Sequence[bool] = (),
    ) -> list[str]:
        items = [show_weight(scale, negative)] if scale or negative else []
        for slot, (flow, power) in enumerate(zip(flows, powers)):
            signed, name = self.record.bases[flow] == POLYNOMIAL, self._function(variable, flow)
            if odd and odd[slot]:
                items += [_raised(name, power)] if power % 2 == 1 else [name, _raised(f"|{name}|", power - 1)]
            elif power or (odd and signed):  # a polynomial's power 0 still leaves out its roots
                items.append(_raised(f"|{name}|" if signed else name, power))
        return items

    def _function(self, variable: str, flow: int) -> str:
        if (variable, flow) not in self.functions:
            name = self.functions[variable, flow] = f"f{len(self.functions)}"
            self.pending.append(f"{name} = {self._flow(variable, flow)}")
        return self.functions[variable, flow]

    def _flow(self, variable: str, flow: int) -> str:
        record, base = self.record, self.record.bases[flow]
        x, y, slopes, lambdas = record.knots[record.knot_offsets[flow] : record.knot_offsets[flow + 1]].T.tolist()
        terms = record.coefficients[record.term_offsets[flow] : record.term_offsets[flow + 1]].tolist()
        identity = (x, y, slopes) == ([0], [0], [1])
        if base == NORMAL and y == [0]:
            std = next((s for s in (float(f"{1 / slopes[0]:.15g}"),) if 1 / s == slopes[0]), 1 / slopes[0])
            return f"gaussian {variable} mean={show_number(x[0])} std={show_number(std)}"
        if base == POLYNOMIAL and identity and len(terms) > 1:
            return f"polynomial {variable} {_listed(terms, ' ')}"
        if base == EXPONENTIAL and identity:
            return f"exponential {variable} intercept={show_number(terms[0])} slope={show_number(terms[1])}"
        lists = [*zip(SPLINE_KEYS, (x, y, slopes, lambdas[:-1])), ("coefficients", terms)]
        words = [f"{key}={_listed(values)}" for key, values in lists if values]
        return " ".join(["flow", variable, *words, *([] if base == T3 else [f"base={BASES[base]}"])])


def _raised(name: str, power: float) -> str:
    return name if power == 1 else f"{name}^{show_number(power)}"
