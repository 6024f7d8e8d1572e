"""Tables are read as their makers meant them: masks, long codes, line breaks, records and nanoseconds."""

import io
import sys

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pcli
from pcli_formats import container
from pcli_formats.errors import FormatError
from pcli_formats.tables import column

QUICK = {"structure": "chow-liu"}


def circuit_on(*states):
    """Its values are 1, 2, … for the states of the variable c."""
    labels = " ".join(f'"{state}"' for state in states)
    return pcli.loads(f"circuit 1\nvar c categorical {labels}\nu = categorical c {' '.join('1234'[: len(states)])}")


def states_in(data, **options):
    return pcli.learn(data, **QUICK, **options).variables[0].states


MASKED = np.ma.array([0.0, np.inf], mask=[False, True])


@pytest.mark.parametrize(
    "data",
    [
        MASKED,
        MASKED[:, None],
        {"x": MASKED},
        {"x": list(MASKED)},
        list(MASKED[:, None]),
        {"x": np.ma.array([0, 2**60], mask=[False, True])},
        np.ma.array([(0.0, 1), (5.0, 2)], [("x", float), ("y", int)], mask=[(False, True), (True, False)]),
    ],
)
def test_a_masked_number_is_a_gap(data):
    assert_allclose(pcli.eval(pcli.gaussian("x", 0, 1), data), [stats.norm.pdf(0), 1])


@pytest.mark.parametrize("cells", [["a", "b"], [b"a", b"b"], [False, True], np.array([0, 1], "datetime64[D]")])
def test_a_masked_label_is_a_gap(cells):
    circuit = circuit_on(*np.array(cells).astype(str))
    assert_allclose(pcli.eval(circuit, {"c": np.ma.array(cells, mask=[True, False])}), [3, 2])


def table_of(form, codes, folder):
    """One column c with the codes and then a gap, where the form has gaps."""
    array = np.array(codes, np.int64 if min(codes) < 0 else np.uint64)
    path = folder / "table"
    if form == "array":
        return {"c": array}
    if form == "masked":
        return {"c": np.ma.array(np.r_[array, array[:1]], mask=[False] * len(codes) + [True])}
    if form in ("nullable", "category", "arrow frame"):
        pandas = pytest.importorskip("pandas")
        nullable = pandas.Series([*codes, None], dtype=pandas.array(array).dtype)
        kinds = {"nullable": nullable.dtype, "category": "category", "arrow frame": f"{array.dtype}[pyarrow]"}
        pytest.importorskip("pyarrow")
        return pandas.DataFrame({"c": nullable.astype(kinds[form])})
    if form == "parquet":
        pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
        parquet.write_table(pyarrow.table({"c": pyarrow.array([*codes, None], str(array.dtype))}), path)
    elif form == "hdf5":
        with h5py.File(path, "w") as file:
            file["rows"] = np.rec.fromarrays([array], names="c")
    else:
        path.write_text("c\n" + "".join(f"{code}{'.0' * (form == 'csv of floats')}\n" for code in codes))
    return path


FORMS = ["array", "masked", "nullable", "category", "arrow frame", "parquet", "hdf5", "csv", "csv of floats"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("codes", [[2**53, 2**53 + 1], [-(2**63), 1 - 2**63], [2**64 - 2, 2**64 - 1], [-7, 2**62 + 1]])
def test_long_codes_keep_every_digit(tmp_path, form, codes):
    data = table_of(form, codes * 4, tmp_path)
    assert set(states_in(data)) == set(states_in(data, categorical="c")) == set(map(str, codes))
    assert_allclose(pcli.eval(circuit_on(*codes), data)[:8], [1, 2] * 4)
    with pytest.raises(pcli.BadInput, match="not among"):
        pcli.eval(circuit_on(codes[0], codes[1] - 2), data)


def test_long_codes_in_conditions():
    codes = [2**60, 2**60 + 1]
    p = pcli.normalize(circuit_on(*codes))
    assert pcli.prob(p, f"c = {codes[1]}") == pytest.approx(2 / 3)
    assert str(pcli.map(p, given={"c": codes[0]})["c"][0]) == str(codes[0])
    with pytest.raises(pcli.BadInput):
        pcli.map(pcli.normalize(circuit_on(codes[0], 7)), given={"c": str(codes[1])})
    with pytest.raises(pcli.BadInput):
        pcli.prob(pcli.normalize(circuit_on(codes[0], 7)), f"c = {codes[1]}")


def test_a_state_that_was_rounded_to_a_float_still_finds_its_code():
    code = 2**60 + 1
    assert_allclose(pcli.eval(circuit_on(7, float(code)), {"c": np.array([code, 7])}), [2, 1])


def test_many_long_integers_are_real():
    nanoseconds = 1_700_000_000 * 10**9 + np.random.default_rng(0).integers(10**15, size=60)
    assert pcli.learn({"t": nanoseconds}, leaf="gaussian", epochs=1).variables[0].is_real


def test_codes_that_merge_only_later_are_refused():
    codes = np.array([1] * column.SETTLING_CELLS + [2**60, 2**60 + 1])
    with pytest.raises(pcli.BadInput, match=f"{2**60 + 1}.*--categorical"):
        states_in({"c": codes})


def test_impute_leaves_long_codes_as_they_are(sh):
    np.save(sh.folder / "t.npy", np.array([(2**60 + 1, np.nan)], [("id", np.int64), ("x", float)]))
    pcli.save(pcli.gaussian("x", 3, 1), sh.folder / "p.pc")
    assert sh("pcli impute p.pc t.npy").splitlines()[1].startswith(f"{2**60 + 1},3")


@pytest.mark.parametrize("label", ["a\nb", 'a, "b"\n\nc d'])
def test_one_column_with_line_breaks(tmp_path, label):
    quoted = '"' + label.replace('"', '""') + '"'
    (tmp_path / "t.csv").write_text("c\n" + f"{quoted}\ns\n" * 5)
    assert states_in(tmp_path / "t.csv") == (label, "s")


def test_a_line_break_where_spaces_separate(tmp_path):
    (tmp_path / "t.txt").write_text("c n\n" + '"a\nb" 1\ns 2\n' * 5)
    assert states_in(tmp_path / "t.txt", table=pcli.TableOptions(delimiter=" ")) == ("a\nb", "s")


@pytest.mark.parametrize("rows", ['"a\ns\n"b\ns\n', '"a\ns\ns\n'])
def test_stray_quotes_in_one_column(tmp_path, rows):
    (tmp_path / "t.csv").write_text("c\ns\n" + rows)
    with pytest.raises(pcli.BadInput, match=r"t\.csv:3: a quote"):
        states_in(tmp_path / "t.csv")


@pytest.mark.parametrize("text", ["S8", h5py.string_dtype()])
def test_a_compound_dataset(tmp_path, text):
    def saved(label, encoding):
        with h5py.File(tmp_path / "t.h5", "w") as file:
            file["rows"] = np.array([(0.5, label.encode(encoding)), (np.nan, b"a")], [("x", ">f4"), ("c", text)])
        return tmp_path / "t.h5"

    circuit = circuit_on("a", "né") * pcli.gaussian("x", 0, 1)
    expected = [2 * stats.norm.pdf(0.5), 1]
    assert_allclose(pcli.eval(circuit, saved("né", "utf-8")), expected)
    assert_allclose(pcli.eval(circuit, saved("né", "latin-1"), table=pcli.TableOptions(encoding="latin-1")), expected)
    with pytest.raises(pcli.BadInput, match="--encoding"):
        pcli.eval(circuit, saved("né", "latin-1"))


@pytest.mark.parametrize("field", [("v", float, (3,)), ("v", [("a", int), ("b", int)]), ("v", h5py.ref_dtype)])
def test_a_field_that_is_no_cell_is_named(tmp_path, field):
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file.create_dataset("rows", (2,), [("x", float), field])["x"] = [0.0, 1.0]
    with pytest.raises(pcli.BadInput, match="column 'v' holds"):
        pcli.eval(pcli.gaussian("x", 0, 1), tmp_path / "t.h5")


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_chunks_that_were_never_written(tmp_path, caplog, compression):
    caplog.set_level("INFO", "pcli")

    def values(rows, **options):
        with h5py.File(tmp_path / "t.h5", "w") as file:
            file.create_dataset("rows", (5, 1), float, chunks=(2, 1), compression=compression, **options)[:rows] = 1
        return pcli.eval(pcli.gaussian("x1", 0, 1), tmp_path / "t.h5")

    assert_allclose(values(5), stats.norm.pdf([1] * 5))
    with pytest.raises(pcli.BadInput, match="rows: was never written"):
        values(4)
    assert_allclose(values(4, fillvalue=np.nan), [*stats.norm.pdf([1] * 4), 1])
    assert not caplog.text
    assert_allclose(values(4, fillvalue=2), stats.norm.pdf([1, 1, 1, 1, 2]))
    assert "fill value 2" in caplog.text


def test_a_circuit_file_without_checksums_has_all_its_chunks():
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file.attrs.update(format=np.bytes_("kind"), version=1)
        file["header"] = np.frombuffer(b"{}", np.uint8)
        file.create_dataset("log_weights", (4,), float, chunks=(2,))[:2] = -1
    with pytest.raises(FormatError, match="log_weights: was never written"):
        container.unpack(buffer.getvalue(), "c.h5", "kind", 1, 1 << 20)


@pytest.mark.parametrize("has_pandas", [True, False])
def test_parquet_with_nanoseconds(sh, has_pandas):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    counts = [1_000_000_001, None]
    kinds = {
        "naive": pyarrow.timestamp("ns"),
        "zoned": pyarrow.timestamp("ns", "UTC"),
        "clock": pyarrow.time64("ns"),
        "span": pyarrow.duration("ns"),
    }
    columns = {name: pyarrow.array(counts, kind) for name, kind in kinds.items()}
    columns["far"] = pyarrow.array([3_000_000, None], pyarrow.date32())
    parquet.write_table(pyarrow.table({**columns, "x": [None, 1.5]}), sh.folder / "t.parquet")
    pcli.save(pcli.gaussian("x", 3, 1), sh.folder / "p.pc")
    if not has_pandas:
        sh.write("pandas.py", "raise ImportError")
    _, first, second = sh(f"{sys.executable} -m pcli impute p.pc t.parquet").splitlines()
    naive, zoned, clock, span, far, _ = first.split(",")
    assert naive == "1970-01-01 00:00:01.000000001" and zoned.startswith(naive)
    assert clock == "00:00:01.000000001" and span.endswith("000000001") and far.startswith("10183")
    assert second == ",,,,,1.5"
