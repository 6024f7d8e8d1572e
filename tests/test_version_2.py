"""Domains, marks and shared splines survive both formats, and what is wrong with them is named."""

import io
import json

import h5py
import numpy as np
import pytest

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
    circuit = pcli.loads(DECLARED)
    for keep, version in ("odd", 1), ("age", 2), ("gap", 2):
        marginal = pcli.marginalize(circuit, keep=[keep])
        pcli.save(marginal, tmp_path / "c.h5")
        assert version_of(tmp_path / "c.h5") == version
        assert pcli.dumps(marginal).startswith(f"circuit {version}\n")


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
