"""Domains, marks and shared splines survive both formats, and what is wrong with them is named."""

import io
import json
from dataclasses import replace

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import pcli
from pcli.io import checkpoints
from pcli.io.circuits import to_bytes
from pcli.leaves.domains import Domain

DECLARED = """circuit 2
var age real step=1 bounds=0,inf points=0,90
var tip real bounds=-inf,7.5 points=0 point_width=0.001
var "paid at" real step=60 dates="%Y-%m-%d %H:%M+01:00"
var day real dates=%Y-%m-%d
var gap categorical no yes marks="paid at"
var odd categorical "marks=age" b
a = gaussian age mean=40 std=10
b = gaussian tip mean=0 std=1
c = gaussian "paid at" mean=1.6e9 std=1e6
d = gaussian day mean=18000 std=10
e = categorical gap 0.9 0.1
f = indicator odd b
all = product a b c d e f
"""


def version_of(path):
    with h5py.File(path) as file:
        return file.attrs["version"]


def edited(circuit, tmp_path, change):
    """The circuit's HDF5 file without checksums, after `change(header, datasets)`."""
    with h5py.File(io.BytesIO(to_bytes(circuit))) as file:
        attributes = dict(file.attrs)
        datasets = {key: file[key][()] for key in file}
    header = json.loads(datasets.pop("header").tobytes())
    del header["checksums"]
    change(header, datasets)
    with h5py.File(tmp_path / "edited.h5", "w") as file:
        file.attrs.update(attributes)
        file.update(datasets, header=np.frombuffer(json.dumps(header).encode(), np.uint8))
    return tmp_path / "edited.h5"


@pytest.mark.parametrize("name", ["c.pc", "c.h5", "c.ckpt"])
def test_domains_and_marks_are_kept(tmp_path, name):
    circuit = pcli.loads(DECLARED)
    if name == "c.ckpt":
        checkpoints.write(tmp_path / name, {}, circuit, [])
        _, again, _ = checkpoints.read(tmp_path / name)
    else:
        pcli.save(circuit, tmp_path / name)
        again = pcli.load(tmp_path / name)
    age, tip, paid, day, gap, odd = again.variables
    assert age.domain == Domain(1, 0, np.inf, (0, 90))
    assert tip.domain == Domain(high=7.5, points=(0,), point_width=0.001)
    assert paid.domain == Domain(60, dates="%Y-%m-%d %H:%M+01:00") and day.domain == Domain(dates="%Y-%m-%d")
    assert (gap.states, gap.marks) == (("no", "yes"), "paid at")
    assert (odd.states, odd.marks) == (("marks=age", "b"), None)


def test_the_version_is_the_oldest_that_holds_the_circuit(tmp_path):
    for declaration, leaf, version in [
        ("real", "gaussian v mean=0 std=1", 1),
        ("real step=1", "gaussian v mean=0 std=1", 2),
        ("categorical no yes marks=w", "indicator v no", 2),
        ("real\nspline S x=0,1,2 y=0,1,3", "flow v spline=S", 2),
    ]:
        circuit = pcli.loads(f"circuit 2\nvar v {declaration}\nleaf = {leaf}\n")
        pcli.save(circuit, tmp_path / "c.h5")
        assert version_of(tmp_path / "c.h5") == version
        assert pcli.dumps(circuit).startswith(f"circuit {version}\n")


@pytest.mark.parametrize(
    ("declaration", "complaint"),
    [
        ("real step=0", "step must be positive"),
        ("real step=", "not a number"),
        ("real step=1 step=2", "twice"),
        ("real steps=1", "does not belong"),
        ("real bounds=3,1", "bounds"),
        ("real bounds=inf,inf", "bounds"),
        ("real bounds=0", "two numbers"),
        ("real step=2 points=1", "no multiple"),
        ("real step=1 points=2,1", "increase"),
        ("real step=1 bounds=0,5 points=6", "within the bounds"),
        ("real points=0", "point_width"),
        ("real points=0,1 point_width=2", "apart"),
        ("real dates=%d/%m/%Y", "ISO 8601"),
        ("real marks=w", "does not belong"),
        ("categorical yes no marks=w", "no and yes"),
        ("categorical no yes marks=v", "another column"),
    ],
)
def test_a_bad_declaration_is_named_with_its_line(declaration, complaint):
    with pytest.raises(pcli.BadInput, match=f"the text:2: .*{complaint}"):
        pcli.loads(f"circuit 2\nvar v {declaration}\none = product\n")


def test_version_1_has_no_domains():
    with pytest.raises(pcli.BadInput, match=":2: a domain needs 'circuit 2'"):
        pcli.loads(DECLARED.replace("circuit 2", "circuit 1"))
    circuit = pcli.loads("circuit 1\nvar v categorical a marks=w\nleaf = indicator v a\n")
    assert circuit.variables[0].states == ("a", "marks=w")


@pytest.mark.parametrize(
    "entry",
    [
        {"step": -1},
        {"step": "1"},
        {"step": 10**400},
        {"bounds": [1]},
        {"bounds": [np.nan, 1]},
        {"points": 0},
        {"points": [0.5]},
        {"dates": 5},
        {"dates": "%A"},
        {"marks": "tip"},
        {"states": ["a"]},
    ],
    ids=lambda entry: str(entry)[:30],
)
def test_a_bad_header_is_named(tmp_path, entry):
    path = edited(pcli.loads(DECLARED), tmp_path, lambda header, _: header["variables"][0].update(entry))
    with pytest.raises(pcli.BadInput, match=r"edited\.h5: header: variable 'age'"):
        pcli.load(path)


SPLINES = """circuit 2
var x real
spline S x=-1,0,2 y=-3,0,1
spline "a b" x=0,1 y=0,1 slopes=1,2 left_slopes=3,4 lambdas=0.3
spline smooth x=0,1 y=0,1 slopes=1,2 lambdas=0.3
narrow = flow x spline=S scale=2 shift=-1 base=normal
broad = flow x spline=S
kinked = flow x spline="a b"
moved = flow x spline=smooth shift=1
square = flow x spline=S base=polynomial coefficients=1,0,-1
own = flow x x=0,1 y=0,2 slopes=1,2 lambdas=0.5
normal = gaussian x mean=1 std=2
log = derived x -2*narrow^0.5*square*log(broad*normal^-1) within=-3,3
one = product
mix = dense left=narrow,broad,kinked,moved,own,log right=one,one,one,one,one,one weights=2x6:1,2,3,4,5,6,6,5,4,3,2,1
outer = dense left=mix[0],mix[1] right=one weights=1x2x1:0.25,0.75
"""
POINTS = {"x": np.array([-4, -1, -0.3, 0, 0.2, 0.9, 1, 2, 2.5, 7])}


def test_a_named_spline_without_slopes_is_straight():
    circuit = pcli.loads(SPLINES[: SPLINES.index("broad")])
    x = POINTS["x"]
    slope = np.where(x < 0, 3, 0.5)
    assert_allclose(pcli.eval(circuit, POINTS), norm.pdf(2 * slope * x - 1) * 2 * slope, rtol=1e-12)


@pytest.mark.parametrize("name", ["c.pc", "c.h5"])
@pytest.mark.parametrize("power", [1, 2])
def test_splines_and_dense_groups_on_a_constant_are_kept(tmp_path, name, power):
    circuit = pcli.loads(SPLINES)
    circuit = circuit if power == 1 else circuit * circuit
    pcli.save(circuit, tmp_path / name)
    again = pcli.load(tmp_path / name)
    assert_allclose(pcli.eval(again, POINTS), pcli.eval(circuit, POINTS), rtol=1e-13)
    assert len(again.graph.dense) == len(circuit.graph.dense) and len(again.graph.kinds) == len(circuit.graph.kinds)
    assert pcli.dumps(again).count("x=-1,0,2 y=-3,0,1\n") == 1


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("spline S x=0,1 y=0,1", "declared twice"),
        ("spline x=0,1 y=0,1", "spline NAME"),
        ("spline T x=0 y=0", "at least two"),
        ("spline T x=0,1 y=1,0", "increase"),
        ("spline T x=0,1e-200 y=0,1", "slopes must lie"),
        ("spline T x=0,1 y=0,1 left_slopes=1,1", "does not belong"),
        ("spline T x=0 y=0 slopes=1 left_slopes=1,1", "one for each knot"),
        ("spline T x=0 y=0 slopes=1 left_slopes=0", "positive"),
        ("f = flow x spline=T", "no earlier spline"),
        ("f = flow x spline=S scale=-1", "positive"),
        ("f = flow x spline=S x=0", "does not belong"),
    ],
)
def test_a_bad_spline_is_named_with_its_line(line, complaint):
    with pytest.raises(pcli.BadInput, match=f"the text:4: .*{complaint}"):
        pcli.loads(f"circuit 2\nvar x real\nspline S x=0,1 y=0,1\n{line}\n")


@pytest.mark.parametrize("key", ["flow_splines", "flow_maps", "left_slopes"])
@pytest.mark.parametrize(
    "change", [lambda a: a[1:], lambda a: -1 - a, lambda a: a[None], lambda a: a + np.inf, lambda a: a[:0]]
)
def test_a_bad_array_is_named(tmp_path, key, change):
    path = edited(pcli.loads(SPLINES), tmp_path, lambda _, datasets: datasets.update({key: change(datasets[key])}))
    with pytest.raises(pcli.BadInput, match=f"edited.h5: {key}: "):
        pcli.load(path)


def test_what_could_not_be_read_is_not_written(tmp_path):
    circuit = pcli.gaussian("x", 0, 1)
    circuit = replace(circuit, variables=(pcli.Variable("x", domain=Domain(2, points=(1,))),))
    with pytest.raises(pcli.BadInput, match="no multiple of the step"):
        pcli.save(circuit, tmp_path / "c.h5")


def test_other_formats_hold_a_marker_as_a_plain_variable_and_refuse_real_ones(tmp_path):
    circuit = pcli.loads(DECLARED)
    for name in "c.psdd", "c.jpc":
        pcli.save(pcli.marginalize(circuit, keep=["gap", "odd"]), tmp_path / name)
        assert pcli.prob(pcli.normalize(pcli.load(tmp_path / name)), "x1 = 1") == pytest.approx(0.1)
        with pytest.raises(pcli.NotTractable, match="has age, tip"):
            pcli.save(circuit, tmp_path / name)
