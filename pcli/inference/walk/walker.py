"""Goes down from pairs of units a level at a time, and says what each pair becomes in the product."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.backends.walk import Terms, loops_for
from pcli.circuit.circuit import Circuit
from pcli.circuit.dense import Dense
from pcli.circuit.graph import DENSE, LEAF, PRODUCT, SUM
from pcli.circuit.scopes import ScopeNumbers
from pcli.inference.walk.draft import NOTHING, Draft, Pairs, Step
from pcli.inference.walk.joins import MANY_LOOKS, WIDE, Join
from pcli.inference.walk.masks import WORDS_AT_ONCE, Masks
from pcli.inference.walk.operand import NO_PRODUCT, ONE, Operand
from pcli.inference.walk.pairing import Pairing
from pcli.inference.walk.regrouping import NO_MATCH, facing, group_starts, regroup
from pcli.runtime.resources import require_edges, require_memory

PRUNED_SHARE = 64  # candidates that may be looked at for each edge that the limit allows; a look keeps no memory
BYTES_PER_TERM = 48  # while a sum's terms look for partners: six arrays of int64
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
        self.loops = loops_for(len(p.graph.inputs) + len(q.graph.inputs))
        self.masks = Masks([p, q], self.loops)
        self.p = Operand(p, shared, scopes, self.masks)
        self.q = self.p if q is p else Operand(q, shared, scopes, self.masks)
        self.tolerant = tolerant
        self._join: Join | None = None

    def agreeing(self, u: Array, v: Array) -> Array:
        """The positions of those of the (pairs,) of units that the masks, or else the spans, do not rule out."""
        agree, _ = self._meetings(u, Terms(v, np.arange(len(v)), np.ones(len(v), np.int64)))
        return agree

    def _meetings(self, u: Array, partners: Terms) -> tuple[Array, Array]:
        """The same for (runs,) of p's units, each with a run of q's: the (pairs,) runs, and the partners' positions."""
        if not self.masks.telling:
            return ragged.owners(partners.counts), ragged.ranges(partners.first, partners.counts)
        run, position = self.loops.meetings(self.masks.layout, self.p.mask, u, self.q.mask, partners)
        if not self.masks.coarse:
            return run, position
        meet = ~self.p.spans.take(u[run]).apart(self.q.spans.take(partners.units[position]))
        return run[meet], position[meet]

    def walk(self, u: Array, v: Array) -> Pairing:
        """The products of (pairs,) of units."""
        draft = Draft(self.p, self.q, self.loops)
        roots = draft.push(u, v)
        expand = {LEAF: self._leaves, SUM: self._sums, PRODUCT: self._products, DENSE: self._dense}
        for pairs in draft.frontiers():
            kinds = STEP_KINDS.take(self.p.kind[pairs.u] * len(STEP_KINDS) + self.q.kind[pairs.v])
            scopes = self.p.scope[pairs.u]
            if np.count_nonzero(scopes) < len(scopes):
                nothing_in_common = (scopes == 0) & (pairs.u != self.p.one) & (pairs.v != self.q.one)
                kinds[nothing_in_common] = PRODUCT
            if not np.count_nonzero(kinds != kinds[0]):
                expand[kinds[0]](draft, pairs)
                continue
            for kind in np.flatnonzero(np.bincount(kinds)).tolist():
                expand[kind](draft, pairs.take(np.flatnonzero(kinds == kind)))
        return draft.finish(roots)

    def _leaves(self, draft: Draft, pairs: Pairs) -> None:
        draft.leaves.append(pairs)

    def _sums(self, draft: Draft, pairs: Pairs) -> None:
        """Every term of one sum meets every term of the other, unless the spans or the masks rule the two out."""
        p = self.p
        q = self.q
        looks_per_edge = PRUNED_SHARE if self.masks.telling else 1
        p_counts = p.terms[pairs.u]
        q_counts = q.terms[pairs.v]
        candidates = (p_counts * q_counts).sum(dtype=float)
        join = None
        if self.masks.telling and candidates >= MANY_LOOKS and q_counts.max() >= WIDE:
            join = self._join = self._join or Join(q, self.loops)
            candidates = (p_counts * np.where(join.can_search(pairs.v), 1, q_counts)).sum(dtype=float)  # at least
        require_edges(draft.slots + candidates / looks_per_edge, "the product")
        require_memory(BYTES_PER_TERM * int(p_counts.sum()), "the product")

        # (terms,) arrays, for all of p's terms.
        owner = ragged.owners(p_counts)
        positions = ragged.ranges(p.first_term[pairs.u], p_counts)
        terms = p.inputs[positions]
        partners = Terms(q.inputs, q.first_term[pairs.v][owner], q_counts[owner])
        if join:
            partners = join.narrowed(pairs.v[owner], partners, p.spans.take(terms))
            candidates = partners.counts.sum(dtype=float)
            require_edges(draft.slots + candidates / looks_per_edge, "the product")

        if candidates * self.masks.width <= WORDS_AT_ONCE:
            i, j = self._meetings(terms, partners)
        else:
            i, j = self._meetings_in_batches(draft, terms, partners)
        if self._join and self._join.reordered:  # the terms keep their order, so that a join changes no rounding
            j = j[np.argsort(i * len(q.edge) + q.edge[j], kind="stable")]
        counts = np.bincount(owner[i], minlength=len(pairs.u))
        slots = draft.push(terms[i], q.inputs[j])
        draft.steps.append(Step(SUM, pairs.numbers, counts, slots, (p.edge[positions[i]], q.edge[j])))

    def _meetings_in_batches(self, draft: Draft, u: Array, partners: Terms) -> tuple[Array, Array]:
        """`_meetings` in bounded memory, which stops as soon as they are too many."""
        kept = [(NOTHING, NOTHING)]
        edges = draft.slots
        for batch in ragged.batches(partners.counts, max(1, WORDS_AT_ONCE // self.masks.width)):
            some = Terms(partners.units, partners.first[batch], partners.counts[batch])
            run, position = self._meetings(u[batch], some)
            kept.append((batch.start + run, position))
            edges += len(run)
            require_edges(edges, "the product")
        runs, positions = map(np.concatenate, zip(*kept))
        return runs, positions

    def _products(self, draft: Draft, pairs: Pairs) -> None:
        """Inputs with the same shared variables pair up, and each free input goes with the constant 1."""
        p = self.p
        q = self.q
        counts = p.bound[pairs.u]
        match = (counts == q.bound[pairs.v]) & (counts != NO_PRODUCT)
        all_match = np.count_nonzero(match) == len(match)
        counts, a, b = self._bound_inputs(draft, pairs if all_match else pairs.take(match))
        differ = p.scope[a] != q.scope[b]
        if not all_match or np.count_nonzero(differ):
            match[np.flatnonzero(match).repeat(counts)[differ]] = False
            pairs = self._regrouped(draft, pairs, ~match)
            counts, a, b = self._bound_inputs(draft, pairs)
        free = p.free[pairs.u] + q.free[pairs.v]
        if np.count_nonzero(free):
            require_edges(draft.slots + len(a) + int(free.sum()), "the product")
            p_counts, p_free = p.free_inputs(pairs.u)
            q_counts, q_free = q.free_inputs(pairs.v)
            owners = np.concatenate([ragged.owners(part) for part in (counts, p_counts, q_counts)])
            order = np.argsort(owners, kind="stable")
            a = np.concatenate([a, p_free, np.full(len(q_free), p.one)])[order]
            b = np.concatenate([b, np.full(len(p_free), q.one), q_free])[order]
            counts = counts + free
        draft.steps.append(Step(PRODUCT, pairs.numbers, counts, draft.push(a, b)))

    def _bound_inputs(self, draft: Draft, pairs: Pairs) -> tuple[Array, Array, Array]:
        """Of products with as many inputs that have shared variables: those (pairs,) counts, and both sides' (inputs,)."""
        counts = self.p.bound[pairs.u]
        # Before the inputs are listed, since a few pairs of wide products can have very many.
        require_edges(draft.slots + int(counts.sum()), "the product")
        ours = self.p.first_bound[pairs.u]
        positions = ragged.ranges(ours, counts)
        shifts = (self.q.first_bound[pairs.v] - ours).repeat(counts)
        return counts, self.p.inputs[positions], self.q.inputs[positions + shifts]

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


def _all_pairs(draft: Draft, u: Array, v: Array) -> Array:
    """The (1, m·n) slots of all pairs of (1, m) and (1, n) units."""
    return draft.push(u[0].repeat(v.size), np.tile(v[0], u.size))[None]
