"""Random categorical circuits as text, beside their value at every state, worked out with plain broadcasting."""

import itertools
from functools import reduce

import numpy as np

import pcli

SIZES = {"a": 2, "b": 3, "c": 2, "d": 3, "e": 2}
SHAPE = tuple(SIZES.values())
STATES = list(itertools.product(*map(range, SHAPE)))
ROWS = {name: [f"s{state[axis]}" for state in STATES] for axis, name in enumerate(SIZES)}


def values(circuit):
    """What pcli makes of a circuit at every state."""
    return pcli.eval(circuit, ROWS).reshape(SHAPE)


def axes(names):
    return tuple(list(SIZES).index(name) for name in names)


def random_vtree(rng, names, arity=3):
    nodes = list(names)
    while len(nodes) > 1:
        count = rng.integers(2, min(arity, len(nodes)) + 1)
        nodes.append(tuple(nodes.pop(rng.integers(len(nodes))) for _ in range(count)))
    return nodes[0]


def under(node):
    return [node] if isinstance(node, str) else [name for child in node for name in under(child)]


def restricted(node, names):
    if isinstance(node, str):
        return node if node in names else None
    children = [kept for child in node if (kept := restricted(child, names))]
    return tuple(children) if len(children) > 1 else next(iter(children), None)


class Random:
    """Its products come in any order and nesting, with weights and stray sums between them."""

    def __init__(
        self, rng, vtree, deterministic=True, signed=False, holes=False, structured=True, factorised=False, dense=None
    ):
        self.rng, self.deterministic, self.signed, self.holes = rng, deterministic, signed, holes
        self.structured, self.lines, self.made, self.sums = structured, [], {}, []
        self.names = under(vtree)
        domains = {name: tuple(range(SIZES[name])) for name in self.names}
        if dense:
            _, table = self.group(vtree, 1, dense)[0]
        elif factorised:
            _, table = self.sum([self.product([self.leaf(n, domains[n]) for n in self.names]) for _ in range(3)])
        else:
            _, table = self.unit(vtree, domains)
        self.table = np.broadcast_to(table, SHAPE)

    @property
    def text(self):
        orders = {name: self.orders.get(name) for name in self.rng.permutation(self.names)}
        head = [f"var {name} categorical " + " ".join(f"s{s}" for s in order) for name, order in orders.items()]
        return "\n".join(["circuit 1", *head, *self.lines])

    @property
    def is_deterministic(self):
        return all(sum(np.broadcast_to(t != 0, SHAPE).astype(int) for t in tables).max() <= 1 for tables in self.sums)

    def add(self, definition, table):
        self.lines.append(f"u{len(self.lines)} = {definition}")
        return f"u{len(self.lines) - 1}", table

    def numbers(self, shape):
        return self.rng.uniform(0.2, 2, shape) * (self.rng.choice([1, 1, -1], shape) if self.signed else 1)

    def leaf(self, name, states):
        self.orders = getattr(self, "orders", {})
        order = self.orders.setdefault(name, self.rng.permutation(SIZES[name]))
        table = self.numbers(SIZES[name]) * np.isin(range(SIZES[name]), states)
        shape = [-1 if other == name else 1 for other in SIZES]
        return self.add(f"categorical {name} " + " ".join(map(str, table[order])), table.reshape(shape))

    def sum(self, units):
        weights = self.numbers(len(units))
        self.sums.append([table for _, table in units])
        terms = " ".join(f"{weight}*{name}" for weight, (name, _) in zip(weights, units))
        return self.add(f"sum {terms}", sum(weight * table for weight, (_, table) in zip(weights, units)))

    def product(self, units):
        units = [units[i] for i in self.rng.permutation(len(units))]
        if len(units) > 2 and self.rng.random() < 0.6:
            inner = self.product(units[1:])
            units = [units[0], self.sum([inner]) if self.rng.random() < 0.5 else inner]
        return self.add("product " + " ".join(name for name, _ in units), reduce(np.multiply, (t for _, t in units)))

    def unit(self, node, domains):
        key = node, tuple(domains[name] for name in under(node))
        if key not in self.made or self.rng.random() < 0.5:
            self.made[key] = self.fresh(node, domains)
        return self.made[key]

    def fresh(self, node, domains):
        if isinstance(node, str) and self.rng.random() < 0.7:
            return self.leaf(node, domains[node])
        branches = [domains, domains]
        if self.deterministic or self.rng.random() < 0.3:
            name = self.rng.choice(under(node))
            states = tuple(self.rng.permutation(domains[name]))
            branches = [{**domains, name: tuple(sorted(part))} for part in (states[:1], states[1:]) if part]
        if self.rng.random() < (0.3 if self.holes else 0):
            branches = branches[:1]
        if isinstance(node, str):
            return self.sum([self.leaf(node, branch[node]) for branch in branches])
        shapes = [node if self.structured else random_vtree(self.rng, under(node)) for _ in branches]
        products = [
            self.product([self.unit(child, branch) for child in shape]) for shape, branch in zip(shapes, branches)
        ]
        return products[0] if len(products) == 1 and self.rng.random() < 0.5 else self.sum(products)

    def group(self, node, width, kind):
        """Dense sums on a binary vtree, with weights for all pairs ("tucker") or for equal positions ("cp")."""
        if isinstance(node, str):
            return [self.leaf(node, range(SIZES[node])) for _ in range(width)]
        sizes = (2, 3) if kind == "tucker" else (2, 2)
        left, right = (
            self.group(child, size, kind) for child, size in zip(self.rng.permutation(np.fromiter(node, object)), sizes)
        )
        pairs = list(itertools.product(left, right) if kind == "tucker" else zip(left, right))
        weights = self.numbers((width, len(pairs)))
        shape = "x".join(map(str, (width, *sizes) if kind == "tucker" else (width, 2)))
        sides = f"left={','.join(n for n, _ in left)} right={','.join(n for n, _ in right)}"
        name, _ = self.add(f"dense {sides} weights={shape}:{','.join(map(str, weights.ravel()))}", None)
        return [
            (f"{name}[{k}]", sum(w * a * b for w, ((_, a), (_, b)) in zip(row, pairs))) for k, row in enumerate(weights)
        ]


def pair(seed, first={}, second={}, arity=3):  # noqa: B006
    rng = np.random.default_rng(seed)
    vtree = random_vtree(rng, SIZES, arity)
    return Random(rng, vtree, **first), Random(rng, vtree, **second)


def on_support(function, table):
    return np.where(table != 0, function(np.where(table != 0, table, 1)), 0)
