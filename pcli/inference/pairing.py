"""The pair walk of two whole circuits, with a refusal where they are not compatible."""

import numpy as np

from pcli.circuit.circuit import Circuit, aligned
from pcli.inference import structure
from pcli.inference.requirements import ONE_VTREE, PRODUCT, require
from pcli.inference.walk import Pairing, Stuck, Walker
from pcli.runtime.errors import NotTractable


def pair(p: Circuit, q: Circuit, purpose: str) -> Pairing:
    """Walk two circuits from their outputs. Its leaves number the variables as `aligned` does."""
    require(p, PRODUCT, purpose)
    require(q, PRODUCT, purpose, position=1)
    try:
        return Walker(*aligned(p, q)).walk(np.array([p.root]), np.array([q.root]))
    except Stuck:
        if p is q:
            require(p, ONE_VTREE, purpose)
        witness = structure.compatible(p, q).witness or "their dense layers split the variables differently"
        raise NotTractable(
            f"{purpose} needs compatible circuits, and {p.source} and {q.source} are not: {witness}. "
            + PRODUCT.way_out("compatible")
        ) from None
