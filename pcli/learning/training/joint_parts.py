"""Turns a circuit's joint leaves into standardised parts, and the trained parts back into leaves."""

import numpy as np

from pcli.learning.data.standardization import Standardization
from pcli.learning.training.inputs import LeafBlock
from pcli.learning.training.joint_inputs import Joints, Standardizer
from pcli.learning.training.parts import Placement
from pcli.leaves.joint.family import JointLeaves
from pcli.leaves.leaves import Leaves
from pcli.runtime.errors import NotTractable


def joint_parts(leaves: Leaves, standardization: Standardization, placement: Placement) -> list[Joints]:
    units = leaves.units_of(JointLeaves)
    groups = leaves.batch(JointLeaves).groups()
    if sum(len(group.positions) for group in groups) < len(units):
        raise NotTractable("joint leaves can be fitted only as whole densities, and not cut to an interval or derived.")
    parts = []
    for group in groups:
        centre = standardization.centre[group.scope]
        scale = standardization.scale[group.scope]
        if group.splines is not None:  # they lead to standard units themselves
            centre = np.zeros(len(group.scope))
            scale = np.ones(len(group.scope))
        block = LeafBlock(units[group.positions][None], group.scope[:1], group.positions, placement)
        standardizer = Standardizer(group.scope, group.splines, centre, scale)
        mean = (group.mean - centre) / scale
        parts.append(Joints(block, standardizer, mean, group.scatter / np.outer(scale, scale), group.freedom))
    return parts


def trained_joints(parts: list[Joints]) -> JointLeaves:
    """In the order that they had."""
    batches = []
    for part in parts:
        scope, splines, centre, scale = part.standardizer
        mean = centre + scale * part.state["mean"]
        scatter = part.state["scatter"] * np.outer(scale, scale)
        batches.append(JointLeaves.densities(scope, mean, scatter, float(part.state["freedom"]), splines))
    positions = np.concatenate([part.block.positions for part in parts])
    return JointLeaves.join(batches).take(np.argsort(positions))
