"""Where a joint leaf meets a product. The leaf cannot be split, so the product's factors are merged."""

import math

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.circuit.graph import LEAF, PRODUCT, SUM
from pcli.inference.walk.operand import Operand
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves
from pcli.runtime.resources import require_edges


def merged(side: Operand, product: int) -> int | None:
    """An equal product with one input that has shared variables: a leaf, or a sum. None if a factor is dense."""
    if product not in side.merges:
        side.merges[product] = _merged(side, product)
    return side.merges[product]


def _merged(side: Operand, product: int) -> int | None:
    scope = side.scope_of(product)
    free, factors = _opened(side, product)
    sums = [unit for unit in factors if side.kind[unit] == SUM]
    if sums:
        terms = math.prod(int(side.count[unit]) for unit in sums)
        require_edges(min(terms, 1e300) * len(factors), "multiplying out the sums that meet a joint leaf")
        others = [unit for unit in factors if unit != sums[0]]
        whole = side.distributed(sums[0], others)
    elif (side.kind[factors] == LEAF).all():
        whole = side.add(LEAF, factors, scope)
    else:
        return None
    return side.add(PRODUCT, [*free, whole], scope)


def _opened(side: Operand, product: int) -> tuple[list[int], list[int]]:
    """The free factors and the others, with all that opens taken apart."""
    free = []
    factors = []
    stack = [product]
    while stack:
        unit = stack.pop()
        if not side.scope[unit]:
            free.append(unit)
        elif not side.opens(unit):
            factors.append(unit)
        else:
            stack += side.inputs_of(unit)
            if side.kind[unit] == SUM:
                free.append(side.weight_of(unit))
    return free, factors


def merged_leaves(side: Operand, units: Array) -> Leaves:
    """The (leaves,) that `merged` has added as these units: each is the product of its inputs."""
    counts = side.count[units]
    factors = side.circuit.leaves.take(side.inputs[ragged.ranges(side.start[units], counts)])
    factors = factors.lifted(factors.units_of(RealLeaves))
    starts = ragged.offsets_of(counts)[:-1]
    products = factors.take(starts)
    for place in range(1, counts.max()):
        longer = np.flatnonzero(counts > place)
        products = products.replaced(longer, products.take(longer) * factors.take(starts[longer] + place))
    return products
