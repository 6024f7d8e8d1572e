"""Joint leaves in the pair walk and the checks of properties."""

import math

import numpy as np
import pytest

import pcli
from pcli.circuit.builder import Builder
from pcli.inference.vtrees import vtree_of
from pcli.leaves.joint.family import JointLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import Variable


def joint(names, freedom=math.inf, mean=0.0, **box):
    """One leaf, with its axes in the order of the names."""
    d = len(names)
    leaves = JointLeaves.densities(np.arange(d), np.full((1, d), mean), (np.eye(d) + 0.5)[None], freedom)
    for name, ends in box.items():
        leaves = leaves.within(names.index(name), *ends)
    builder = Builder(tuple(Variable(name) for name in names))
    return builder.finish(builder.leaves(Leaves.of(leaves))[0])


def normal(name):
    return pcli.gaussian(name, mean=0.5, std=2)


@pytest.mark.parametrize("freedom", [math.inf, 5])
@pytest.mark.parametrize("name", "xy")
def test_determinism_follows_the_boxes(freedom, name):
    below = joint("xy", freedom, **{name: (-math.inf, 1)})
    assert pcli.check(below + joint("yx", freedom, **{name: (1, 2)}))["deterministic"]
    found = pcli.check(below + joint("yx", freedom, **{name: (0.75, 2)}))["deterministic"]
    assert found.holds is False
    assert 0.75 <= float(dict(part.split(" = ") for part in found.witness.split(" at ")[1].split(", "))[name]) < 1


def test_a_joint_leaf_beside_a_product_and_beside_nothing():
    box = pcli.uniform_density("x", low=0, high=1) * pcli.uniform_density("y", low=3, high=4)
    assert pcli.check(box + joint("xy", y=(4, 5)))["deterministic"]
    assert pcli.check(box + joint("xy", y=(3.5, 5)))["deterministic"].holds is False
    assert pcli.check(joint("xy") + joint("xy", y=(1, 1)))["deterministic"]


def test_a_joint_leaf_binds_its_variables():
    p = joint("xy") * normal("z")
    q = normal("x") * joint("yz")
    found = pcli.check(p, q)
    assert found["structured_decomposable"]
    assert not found["omni_compatible"] and not pcli.check(joint("xy"))["omni_compatible"]
    assert "joins {x, y}" in found["compatible"].witness
    assert pcli.check(p + q)["structured_decomposable"].holds is False
    assert pcli.info(p * q)["leaves"] == {"joint gaussian": 1}  # Gaussians can be merged across the edge
    with pytest.raises(pcli.NotTractable, match="no closed form"):
        pcli.multiply(joint("xy", freedom=5) * normal("z"), q)


def test_a_vtree_keeps_a_joint_leaf_under_one_node():
    p = normal("a") * normal("b") * (normal("c") * normal("d")) + normal("b") * (joint("ac") * normal("d"))
    under = [{name} for name in p.names]
    for left, right in vtree_of(p, "a test"):
        under.append(under[left] | under[right])
    assert {"a", "c"} in under


def mixed(name):
    return pcli.sum(normal(name), pcli.gaussian(name, mean=-1, std=1), weights=[0.25, 2])


@pytest.mark.parametrize(
    "other",
    [
        lambda: joint("yxz", mean=1) * normal("w"),
        lambda: joint("zyx", y=(0, 9)) + joint("xyz", mean=1, y=(-9, 0)),
        lambda: normal("y"),
        lambda: joint("yu"),
        lambda: normal("u"),
        lambda: normal("x") * normal("y") * normal("z") * normal("w"),
        lambda: 3 * joint("zx") * normal("u") * normal("y"),
        lambda: mixed("x") * mixed("y") * mixed("w"),
        lambda: (joint("xy") + 2 * normal("x") * mixed("y")) * normal("z"),
        lambda: joint("xyzw"),
    ],
)
def test_gaussians_that_are_called_compatible_multiply(other):
    p = joint("xyz", y=(-math.inf, 0.5)) * normal("w") + 2 * joint("zxy", mean=-1) * mixed("w")
    q = other()
    rows = dict(zip("xyzwu", np.random.default_rng(0).normal(size=(5, 20))))
    assert pcli.check(p, q)["compatible"]
    for product in pcli.multiply(p, q), pcli.multiply(q, p):
        assert pcli.eval(product, rows) == pytest.approx(pcli.eval(p, rows) * pcli.eval(q, rows), rel=1e-9, abs=0)


def test_the_divergence_between_a_joint_leaf_and_a_product():
    def kld(mean, covariance, other_mean, other):
        shift = other_mean - mean
        ratio = np.linalg.solve(other, covariance)
        return (np.trace(ratio) + shift @ np.linalg.solve(other, shift) - 3 - np.log(np.linalg.det(ratio))) / 2

    p = joint("xyz")
    q = normal("z") * normal("x") * normal("y")
    ours = (np.zeros(3), np.eye(3) + 0.5)
    theirs = (np.full(3, 0.5), 4 * np.eye(3))
    assert pcli.kld(p, q) == pytest.approx(kld(*ours, *theirs))
    assert pcli.kld(q, p) == pytest.approx(kld(*theirs, *ours))


def test_a_joint_leaf_meets_dense_layers():
    leaves = "".join(
        f"var {v} real\n{v}0 = gaussian {v} mean=0 std=1\n{v}1 = gaussian {v} mean=1 std=2\n" for v in "xy"
    )
    q = pcli.loads(f"circuit 1\n{leaves}out = dense left=x0,x1 right=y0,y1 weights=1x2x2:1,2,3,4")
    p = joint("yx")
    rows = {"x": [0.3, -1], "y": [2, 0.1]}
    assert pcli.eval(p * q, rows) == pytest.approx(pcli.eval(p, rows) * pcli.eval(q, rows))


def test_a_condition_on_a_learned_leaf_and_another_variable():
    p = joint("xy", freedom=5) * normal("z")
    conditional = pcli.condition(p, "x < 0 or z < 0.5")
    assert pcli.eval(conditional, {"x": [-1], "y": [1], "z": [3]}) * 0.75 == pytest.approx(
        pcli.eval(p, {"x": [-1], "y": [1], "z": [3]})
    )


def test_mass_outside_a_joint_leafs_box():
    p = normal("x") * pcli.condition(normal("y"), "y >= 0 and y < 2")
    assert pcli.kld(p, joint("xy", y=(0, 2))) < math.inf
    assert pcli.kld(p, joint("xy", y=(0, 1))) == math.inf
