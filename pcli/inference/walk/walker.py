"""Goes down from pairs of units a level at a time, and says what each pair becomes in the product."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.circuit.dense import Dense
from pcli.circuit.graph import DENSE, LEAF, PRODUCT, SUM
from pcli.circuit.scopes import ScopeNumbers
from pcli.inference.walk.draft import NOTHING, Draft, Pairs, Step
from pcli.inference.walk.masks import Masks
from pcli.inference.walk.operand import ONE, Operand
from pcli.inference.walk.pairing import Pairing
from pcli.inference.walk.regrouping import NO_MATCH, facing, group_starts, regroup
from pcli.runtime.resources import require_edges, require_memory

CANDIDATE_WORDS = 1 << 20  # mask words compared at once: 8 MiB for each side
PRUNED_SHARE = 64  # candidates that may be looked at for each edge that the limit allows; a look keeps no memory
BYTES_PER_PRODUCT = 32  # while a dense group is evaluated: four arrays of float64


class Stuck(Exception):
    """Two units whose products cannot be regrouped to match."""


def _step_kinds() -> Array:
    """(kinds, kinds): what a pair becomes. A sum goes first, so that a product only ever meets products."""
    kinds = np.full((ONE + 1, ONE + 1), PRODUCT, np.int8)
    kinds[LEAF, LEAF] = kinds[LEAF, ONE] = kinds[ONE, LEAF] = LEAF
    kinds[DENSE, :] = kinds[:, DENSE] = DENSE
    kinds[SUM, :] = kinds[:, SUM] = SUM
    return kinds


STEP_KINDS = _step_kinds()


class Walker:
    """Walks two decomposable circuits that number their variables alike.

    A pair that cannot be matched raises `Stuck`, unless the walker is tolerant.
    """

    def __init__(self, p: Circuit, q: Circuit, tolerant: bool = False) -> None:
        shared = p.scopes.of(p.root) & q.scopes.of(q.root)
        scopes = ScopeNumbers()
        self.masks = Masks([p, q])
        self.p = Operand(p, shared, scopes, self.masks)
        self.q = self.p if q is p else Operand(q, shared, scopes, self.masks)
        self.tolerant = tolerant

    def agreeing(self, u: Array, v: Array) -> Array:
        """The positions of those of the (pairs,) of units that the masks, or else the spans, do not rule out."""
        agree = np.flatnonzero(self.masks.agree(self.p.mask.take(u, axis=0), self.q.mask.take(v, axis=0)))
        if self.masks.coarse:
            agree = agree[~self.p.spans.take(u[agree]).apart(self.q.spans.take(v[agree]))]
        return agree

    def walk(self, u: Array, v: Array) -> Pairing:
        """The products of (pairs,) of units."""
        draft = Draft(self.p, self.q)
        roots = draft.push(u, v)
        expand = {LEAF: self._leaves, SUM: self._sums, PRODUCT: self._products, DENSE: self._dense}
        for pairs in draft.frontiers():
            kinds = STEP_KINDS[self.p.kind[pairs.u], self.q.kind[pairs.v]]
            nothing_in_common = (self.p.scope[pairs.u] == 0) & (pairs.u != self.p.one) & (pairs.v != self.q.one)
            kinds[nothing_in_common] = PRODUCT
            for kind in np.flatnonzero(np.bincount(kinds)).tolist():
                expand[kind](draft, pairs.take(np.flatnonzero(kinds == kind)))
        return draft.finish(roots)

    def _leaves(self, draft: Draft, pairs: Pairs) -> None:
        draft.leaves.append(pairs)

    def _sums(self, draft: Draft, pairs: Pairs) -> None:
        """Every term of one sum meets every term of the other, unless the masks rule the two out."""
        p_counts = self.p.count_terms(pairs.u)
        q_counts = self.q.count_terms(pairs.v)
        candidates = (p_counts * q_counts).sum(dtype=float)
        require_edges(draft.slots + candidates / (PRUNED_SHARE if self.masks else 1), "the product")
        p_inputs, p_edges = self.p.terms(pairs.u, p_counts)
        q_inputs, q_edges = self.q.terms(pairs.v, q_counts)

        owner = ragged.owners(p_counts)  # the pair of each of p's terms
        partners = q_counts[owner]
        q_starts = q_counts.cumsum() - q_counts
        kept = [(NOTHING, NOTHING)]
        edges = draft.slots
        for batch in ragged.batches(partners, max(1, CANDIDATE_WORDS // self.masks.width)):
            i = np.arange(batch.start, batch.stop).repeat(partners[batch])
            j = ragged.ranges(q_starts[owner[batch]], partners[batch])
            if self.masks:
                agree = self.agreeing(p_inputs[i], q_inputs[j])
                i = i[agree]
                j = j[agree]
            kept.append((i, j))
            edges += len(i)
            require_edges(edges, "the product")
        i, j = map(np.concatenate, zip(*kept))
        counts = np.bincount(owner[i], minlength=len(pairs.u))
        slots = draft.push(p_inputs[i], q_inputs[j])
        draft.steps.append(Step(SUM, pairs.numbers, counts, slots, (p_edges[i], q_edges[j])))

    def _products(self, draft: Draft, pairs: Pairs) -> None:
        """Inputs with the same shared variables pair up, and each free input goes with the constant 1."""
        p = self.p
        q = self.q
        self._require_inputs(draft, pairs)
        counts, a = p.bound_inputs(pairs.u)
        q_counts, b = q.bound_inputs(pairs.v)
        match = (counts == q_counts) & _is_product(p.kind[pairs.u]) & _is_product(q.kind[pairs.v])
        if not (match.all() and (p.scope[a] == q.scope[b]).all()):
            differ = p.scope[a[match.repeat(counts)]] != q.scope[b[match.repeat(q_counts)]]
            match[np.flatnonzero(match).repeat(counts[match])[differ]] = False
            pairs = self._regrouped(draft, pairs, ~match)
            self._require_inputs(draft, pairs)
            counts, a = p.bound_inputs(pairs.u)
            _, b = q.bound_inputs(pairs.v)
        if p.free[pairs.u].any() or q.free[pairs.v].any():
            p_counts, p_free = p.free_inputs(pairs.u)
            q_counts, q_free = q.free_inputs(pairs.v)
            owners = np.concatenate([ragged.owners(part) for part in (counts, p_counts, q_counts)])
            order = np.argsort(owners, kind="stable")
            a = np.concatenate([a, p_free, np.full(len(q_free), p.one)])[order]
            b = np.concatenate([b, np.full(len(p_free), q.one), q_free])[order]
            counts = counts + p_counts + q_counts
        draft.steps.append(Step(PRODUCT, pairs.numbers, counts, draft.push(a, b)))

    def _require_inputs(self, draft: Draft, pairs: Pairs) -> None:
        """Before the inputs of products are listed, since a few pairs of wide ones can have very many."""
        inputs = np.where(self.p.kind[pairs.u] == PRODUCT, self.p.count[pairs.u], 0)
        free = np.where(self.q.kind[pairs.v] == PRODUCT, self.q.free[pairs.v], 0)
        require_edges(draft.slots + int(inputs.sum() + free.sum()), "the product")

    def _regrouped(self, draft: Draft, pairs: Pairs, unmatched: Array) -> Pairs:
        """With products that match input by input, where the (pairs,) flags are set. A stuck pair becomes 1·1."""
        u = pairs.u.copy()
        v = pairs.v.copy()
        u[unmatched], v[unmatched] = regroup(self.p, self.q, u[unmatched], v[unmatched])
        stuck = u == NO_MATCH
        self._give_up(draft, pairs.numbers[stuck])
        return Pairs(pairs.numbers, np.where(stuck, self.p.one, u), np.where(stuck, self.q.one, v))

    def _dense(self, draft: Draft, pairs: Pairs) -> None:
        """Two dense groups give one whose weights are the Kronecker product of theirs, kept as its factors."""
        u_start = group_starts(self.p, pairs.u, self.q, pairs.v)
        v_start = group_starts(self.q, pairs.v, self.p, pairs.u)
        order = np.lexsort((u_start, v_start))
        stacks: dict[tuple[object, tuple[int, ...]], list[tuple[Array, Dense]]] = defaultdict(list)
        stored = 0
        for start, stop in ragged.runs(u_start[order], v_start[order]):
            asked = pairs.take(order[start:stop])
            u_first = int(u_start[order[start]])
            v_first = int(v_start[order[start]])
            groups = facing(self.p, self.q, u_first, v_first)
            if groups is None:
                self._give_up(draft, asked.numbers)
                draft.steps.append(Step.without_edges(PRODUCT, asked.numbers))
                continue
            a, b = groups
            stored += sum(factor.nbytes for factor in a.factors + b.factors)
            require_memory(2 * stored + BYTES_PER_PRODUCT * a.products * b.products, "the product of the dense layers")
            require_edges(draft.slots + a.left.size * b.left.size + a.width * b.width, "the product")
            sums = draft.new_pairs(a.width * b.width)  # the group is made whole, with sums that nothing asked for
            sums[(asked.u - u_first) * b.width + asked.v - v_first] = asked.numbers
            group = Dense(_all_pairs(draft, a.left, b.left), _all_pairs(draft, a.right, b.right), a.factors + b.factors)
            side_of_factors = (0,) * len(a.factors) + (1,) * len(b.factors)
            stacks[group.shape, side_of_factors].append((sums, group))
        for (_, side_of_factors), stack in stacks.items():
            numbers, members = zip(*stack)
            step = Step.without_edges(DENSE, np.concatenate(numbers))
            draft.steps.append(step._replace(groups=Dense.join(members), side_of_factors=side_of_factors))

    def _give_up(self, draft: Draft, pairs: Array) -> None:
        """On (pairs,) that cannot be matched."""
        if len(pairs) and not self.tolerant:
            raise Stuck
        draft.stuck.append(pairs)


def _is_product(kinds: Array) -> Array:
    """In the same shape. The constant 1 is a product without inputs."""
    return (kinds == PRODUCT) | (kinds == ONE)


def _all_pairs(draft: Draft, u: Array, v: Array) -> Array:
    """The (1, m·n) slots of all pairs of (1, m) and (1, n) units."""
    return draft.push(u[0].repeat(v.size), np.tile(v[0], u.size))[None]
