"""Round trips through the formats, files as people save them, and damaged ones."""

import gzip
import io
import json
import pickle

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose

import pcli
from oracle import pair, values

HEAD = "circuit 1\nvar a categorical no yes\nvar x real\n"
suffixes = pytest.mark.parametrize("suffix", ["h5", "pc", "pc.gz", "h5.gz"])


@pytest.fixture
def round_trip(tmp_path):
    def round_trip(circuit, suffix):
        pcli.save(circuit, tmp_path / f"c.{suffix}")
        return pcli.load(tmp_path / f"c.{suffix}")

    return round_trip


@suffixes
@pytest.mark.parametrize("kind", [{"holes": True}, {"dense": "tucker"}, {"dense": "cp"}])
def test_categorical_and_dense_circuits(parse, round_trip, suffix, kind):
    a, b = pair(3, {"signed": True, **kind}, kind, arity=2)
    product = pcli.multiply(parse(a.text), parse(b.text))
    again = round_trip(product, suffix)
    assert_allclose(values(again), a.table * b.table, atol=1e-9)
    assert again.graph.size == product.graph.size and len(again.graph.dense) == len(product.graph.dense)


@suffixes
def test_derived_leaves_and_extreme_weights(sample, leaf, round_trip, suffix):
    flow, summer, line = (
        sample("flow"),
        sample("summer"),
        pcli.rename(leaf("polynomial x -20 1 within=0,40"), {"x": "temp"}),
    )
    rows = {"sky": ["sun", "light rain", "sun", "sun"], "temp": [3.5, 20, 22, 55]}
    for circuit in (
        flow,
        pcli.multiply(pcli.log(pcli.divide(summer, flow)), pcli.power(line, 3), pcli.log(flow)),
        pcli.multiply(pcli.power(pcli.power(line, 2), 0.25), line),
        pcli.support(line),
        pcli.power(summer, 4000.5),
        pcli.exp(sample("comfort")),
        pcli.log(pcli.rename(leaf("uniform x low=0 high=30"), {"x": "temp"})),
        pcli.marginalize(summer, keep=[]),
    ):
        again = round_trip(circuit, suffix)
        assert_allclose(pcli.eval(again, rows), pcli.eval(circuit, rows), rtol=1e-12)
        assert again.variables == circuit.variables
    assert_allclose(
        pcli.eval(round_trip(pcli.power(summer, 4000.5), suffix), rows, log=True),
        4000.5 * pcli.eval(summer, rows, log=True),
    )


@suffixes
def test_names_stay_text(sample, round_trip, suffix):
    for name in ['a "b" \\ #c', "tab\tline\nend\x00\x1b", "=*,[bold]", "'quoted'", "“größe”", "var"]:
        assert round_trip(pcli.rename(sample("flow"), {"temp": name}), suffix).names == [name]


def test_a_square_stays_known_until_its_text_is_edited(sample, parse, tmp_path):
    pcli.save(pcli.power(sample("comfort"), 2), tmp_path / "square.pc")
    text = (tmp_path / "square.pc").read_text()
    assert pcli.info(parse(text))["non_negative"] is True
    assert pcli.info(parse(text.replace("2.25*", "-2.25*")))["non_negative"] is None


def test_the_same_circuit_gives_the_same_bytes(sample, tmp_path):
    pcli.save(sample("summer"), tmp_path / "one.h5.gz")
    pcli.convert(tmp_path / "one.h5.gz", tmp_path / "two.h5.gz")
    assert (tmp_path / "one.h5.gz").read_bytes() == (tmp_path / "two.h5.gz").read_bytes()
    with gzip.open(tmp_path / "one.h5.gz") as stream, h5py.File(stream) as file:  # or the next second would differ
        assert {h5py.h5o.get_info(node.id).ctime for node in (file["/"], *file.values())} == {0}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_text_as_people_type_it(parse, encoding, ending):
    text = """# été
        circuit  1
        var größe categorical 'très petit' <=50K “a b”  # it's "fine
        var x real
        u=categorical größe 1 2 3
        g = gaussian x  mean = 1 std= 2 within = -inf , 1
        p = product u g
        out = sum 0.5 * p  1.5*p"""
    circuit = parse(text.replace("\n", ending).encode(encoding))
    assert circuit.variables[0] == ("größe", ("très petit", "<=50K", "a b"))
    assert pcli.integrate(circuit) == pytest.approx(6)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("u = sum 1*u", "no earlier unit"),
        ("u = sum", "at least one"),
        ("u = gaussian x mean=0", "std= is missing"),
        ("u = gaussian x mean=0,5 std=1", "point"),
        ("u = gaussian x mean=0 std=1 skew=2", "does not belong"),
        ("u = gaussian x mean=inf std=1", "finite"),
        ("u = gaussian x mean=0 std=1 within=2,1", "below"),
        ("u = uniform x low=1 high=1", "below"),
        ("u = flow x x=0,1 y=1,0 slopes=1,1 lambdas=0.5", "increase"),
        ("u = flow x x=0,1 y=0,1 slopes=1,1 lambdas=1", "lambdas"),
        ("u = categorical x 1 2", "not for a real"),
        ("u = indicator a yse", "Did you mean 'yes'"),
        ('u = indicator a "yes', "not closed"),
        ("var a real", "twice"),
        ("var b categorical p, q", "spaces"),
        ("product", "expected"),
    ],
)
def test_a_bad_line_is_named(parse, line, complaint):
    with pytest.raises(pcli.BadInput, match=f"c.pc:4: .*{complaint}"):
        parse(HEAD + line)


PSDD = "c a comment\npsdd 99\nL 7 0 2\nL 3 0 -2\nL 90 0 5\nT 4 0 1 {}\nD 1 9 2 7 4 -0.5 3 4 -1.5 "


@pytest.mark.parametrize("true", [f"{np.log(0.25)}", f"{np.log(0.75)} {np.log(0.25)}"])
def test_both_dialects_of_psdd(parse, true):
    circuit = parse(gzip.compress(PSDD.format(true).replace("\n", "\r\n").encode()), "misnamed.h5")
    assert circuit.names == ["x1", "x2"]
    assert_allclose(pcli.eval(circuit, [[1, 1], [0, 0]]), [0.25 * np.exp(-0.5), 0.75 * np.exp(-1.5)])


@pytest.mark.parametrize("line", ["D 2 0 2 7 4 -0.5", "D 2 0 1 7 55 0", "L 2 0 0", "T 2 0 1 0.5", "L 7 0 1", "X 1"])
def test_a_bad_psdd_line_is_named(parse, line):
    with pytest.raises(pcli.BadInput, match=r"c\.pc:8"):
        parse(PSDD.format(-1) + "\n" + line)


@pytest.mark.parametrize("protocol", range(6))
def test_a_pickle_is_named(parse, protocol):
    with pytest.raises(pcli.BadInput, match="pickle"):
        parse(pickle.dumps([io.BytesIO, {"weights": 1.5}], protocol))


@pytest.fixture
def whole(sample, tmp_path):
    pcli.save(sample("summer"), tmp_path / "whole.h5")
    return (tmp_path / "whole.h5").read_bytes()


def test_damage_never_gives_another_number(parse, whole):
    rng, expected, refused = np.random.default_rng(0), pcli.entropy(parse(whole)), 0
    for position in rng.integers(len(whole), size=200):
        damaged = bytearray(whole)
        damaged[position] ^= 1 << rng.integers(8)
        try:
            assert pcli.entropy(parse(bytes(damaged))) == expected
        except pcli.BadInput:
            refused += 1
    assert refused > 100
    for cut in (whole[:-1], whole[:3000], whole[:8], gzip.compress(whole)[:-9], b""):
        with pytest.raises(pcli.BadInput):
            parse(cut)


def edited(whole, key, value, checksums=False):
    buffer = io.BytesIO(whole)
    with h5py.File(buffer, "r+") as file:
        header = json.loads(file["header"][()].tobytes())
        value = value(file[key][()]) if callable(value) else value
        del file[key], file["header"]
        file[key] = value
        header = {name: item for name, item in header.items() if checksums or name != "checksums"}
        file["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("inputs", lambda a: a + 3),
        ("inputs", lambda a: -a),
        ("inputs", lambda a: a + 0.5),
        ("offsets", lambda a: a[::-1]),
        ("kinds", lambda a: a.astype(int) + 256),
        ("leaf_variables", lambda a: a + 1),
        ("log_weights", lambda a: a * np.nan),
        ("factors", lambda a: a + 1),
        ("knots", lambda a: -a),
        ("log_entries", h5py.ExternalLink("other.h5", "/data")),
    ],
)
def test_impossible_arrays_are_named(parse, whole, key, value):
    with pytest.raises(pcli.BadInput, match=key):
        parse(edited(whole, key, value))


def test_stored_properties_count_only_beside_checksums(parse, whole):
    assert parse(whole).known["deterministic"]
    assert pcli.info(parse(edited(whole, "log_entries", np.zeros(4))))["deterministic"] is False
    with pytest.raises(pcli.BadInput, match=r"log_entries.*checksum"):
        parse(edited(whole, "log_entries", np.zeros(4), checksums=True))


def test_a_newer_version_is_refused(parse, whole):
    with h5py.File(buffer := io.BytesIO(whole), "r+") as file:
        file.attrs["version"] = 99
    for content in (buffer.getvalue(), "circuit 99\n"):
        with pytest.raises(pcli.BadInput, match="version"):
            parse(content)


def test_a_compression_bomb_is_over_the_limit(parse):
    with pcli.limits(max_memory=1 << 22), pytest.raises(pcli.OverLimit):
        parse(gzip.compress(b" " * (1 << 24)))
