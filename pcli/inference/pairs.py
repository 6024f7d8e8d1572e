"""The pair walk of two whole circuits, with a refusal where they are not compatible."""

import numpy as np

from pcli.circuit.circuit import Circuit, aligned
from pcli.circuit.merging import grouped_alike
from pcli.circuit.rewrite import lowered
from pcli.inference import structure
from pcli.inference.properties import stop_at_limit, unsettled
from pcli.inference.requirements import ONE_VTREE, PRODUCT, by_rebuilding, require
from pcli.inference.walk.pairing import Pairing
from pcli.inference.walk.walker import Stuck, Walker
from pcli.runtime.errors import NotTractable


def pair(p: Circuit, q: Circuit, purpose: str) -> Pairing:
    """Walk two circuits from their outputs. Its leaves number the variables as `aligned` does."""
    require(p, PRODUCT, purpose)
    require(q, PRODUCT, purpose, position=1)
    ours, theirs = grouped_alike(*aligned(p, q))
    try:
        return Walker(ours, theirs).walk(np.array([ours.root]), np.array([theirs.root]))
    except Stuck:
        pass
    if p is q:
        # A query that has asked about determinism would have squared a deterministic circuit without a walk.
        stop_at_limit(unsettled(p, "deterministic"), f"{purpose} depends on whether {p.source} is deterministic")
        require(p, ONE_VTREE, purpose)
    compatible = structure.compatible(p, q)
    if compatible and (p.graph.dense or q.graph.dense):
        # A dense group fixes how its products split the variables. Only as units can they be regrouped.
        return pair(lowered(p), lowered(q), purpose)
    witness = compatible.witness or "their products split the variables differently"
    raise NotTractable(
        f"{purpose} needs compatible circuits, and {p.source} and {q.source} are not: {witness}. "
        + PRODUCT.way_out("compatible")
        + by_rebuilding("compatible", p, q)
    )
