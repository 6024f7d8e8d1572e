"""Tables as people save them give the clean file's rows, or a message that names the cause."""

import gzip
import io

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pcli
from pcli.io.tables import read_rows

VARIABLES = (pcli.Variable("city", ("Köln", "New York")), pcli.Variable("size"), pcli.Variable("floor", ("0", "1")))
CLEAN = "city,size,floor\nKöln,1234.5,0\nNew York,-0.25,1\nKöln,,1\n"
ROWS = [[0, 1234.5, 0], [1, -0.25, 1], [0, np.nan, 1]]


@pytest.fixture
def read(tmp_path):
    def read(content, variables=VARIABLES, unknown="error", **options):
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return np.concatenate(list(read_rows(tmp_path / "t.csv", variables, pcli.TableOptions(**options), unknown)))

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",,", ",n/A,"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace("1234.5", "1.234,5").replace("-0.25", "−0,25"),
        CLEAN.replace("1234.5", '"1,234.5"'),
        CLEAN.replace("1234.5", "1\u202f234.5"),
        CLEAN.replace(",1\n", ",1.0\n"),
        CLEAN.upper(),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Flats, by city\nSource: survey,,\n\n" + CLEAN,
        "# " + CLEAN,
        ",city,size,floor\n0,Köln,1234.5,0\n1,New York,-0.25,1\n2,Köln,,1\n",
        'floor,"a\nnote",size,city\n0,"x, ""y""\nz",1234.5,Köln\n1,5" wide,-0.25,"New York"\n1,,NA,Köln\n',
        'city        size floor\nKöln     1234.5 0\n  "New York" -0.25 1 \nKöln NA 1\n',
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        gzip.compress(CLEAN.encode()),
    ],
)
def test_everyday_variants(read, content):
    assert_array_equal(read(content), ROWS)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "empty"),
        (CLEAN + "Köln,1\n", "t.csv:5: the row has 2 cells"),
        (CLEAN + "Köln,1,1,1\n", "t.csv:5: the row has 4 cells"),
        (CLEAN + "Köln,big,1\n", "t.csv:5: column 'size': 'big' is not a number"),
        (CLEAN + "Köln,5%,1\n", "has a unit"),
        (CLEAN + "Köln,inf,1\n", "not finite"),
        (CLEAN + "Köln,1_0,1\n", "not a number"),
        (CLEAN + 'Köln,"1,5",1\n', "decimal mark"),
        (CLEAN + "Koln,1,1\n", "t.csv:5: column 'city'.*'Köln'.*--unknown"),
        (CLEAN + '"Köln,1,1\nKöln,1,1\n', "t.csv:5: a quote is not closed"),
        ("city;size;floor\nKöln;1.200;1\n", "--decimal"),
        ('city,size,floor\nKöln,"1,200",1\n', "--decimal"),
        (CLEAN.replace("size", "area"), "no column 'size'"),
        ("city,size,floor,size\nKöln,1,1,2\n", "both called"),
        ("0,1,2\n0.5,1.5,2.5\n", "--no-header"),
        ('city,size,floor,picks\nKöln,21.125,1,"1,2"\n', "--decimal"),
        ('city,size,floor,note\nKöln,1,1,"a\nKöln,2,1,b\nKöln,3,1,"c\n', "t.csv:2: a quote is not closed"),
        (b"PK\x03\x04", "workbook"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, content, complaint):
    with pytest.raises(pcli.BadInput, match=complaint):
        read(content)


def test_options_settle_the_rest(read):
    assert read("city;size;floor\nKöln;1.200;1\n", decimal=",")[0, 1] == 1200
    assert_array_equal(read(CLEAN + "-,-999.0,1\n", missing=["-", "-999"])[-1], [np.nan, np.nan, 1])
    assert_array_equal(read(CLEAN + "Bonn,1,1\n", unknown="missing")[-1], [np.nan, 1, 1])
    assert_array_equal(read(CLEAN.encode("cp850"), encoding="cp850"), ROWS)
    assert_array_equal(read(CLEAN.replace(",", ":"), delimiter=":"), ROWS)
    assert_array_equal(read("0,1\n0.5,2\n", (pcli.Variable("x1"),), header=False), [[0], [0.5]])


def test_an_unknown_label_can_have_the_value_zero(sample):
    assert pcli.eval(sample("summer"), {"sky": ["snow"], "temp": [None]}, unknown="zero") == [0]


def test_one_column(read):
    assert_array_equal(read("size\n1,5\n\n2\n\n", VARIABLES[1:2]), [[1.5], [np.nan], [2]])
    assert_array_equal(read("city\nNew York\nNew York\n", VARIABLES[:1]), [[1], [1]])


def test_a_label_of_the_circuit_is_no_gap(read):
    assert_array_equal(read("region\nNA\nnull\n", (pcli.Variable("region", ("EU", "NA")),)), [[1], [np.nan]])


def test_a_late_fault_is_found_at_its_line(read):
    with pytest.raises(pcli.BadInput, match=r"t\.csv:100005"):
        read(CLEAN + "Köln,1.5,1\n" * 100_000 + "Köln,x,1\n")


def test_an_endless_line_is_over_the_limit(read):
    with pytest.raises(pcli.OverLimit, match="line is longer"):
        read(gzip.compress(b"1" * 20_000_000))


def test_arrays(read):
    array, variables = np.array([[0.5, 1], [np.nan, 0]]), (pcli.Variable("x1"), pcli.Variable("x2", ("0", "1")))
    np.save(npy := io.BytesIO(), array)
    assert_array_equal(read(npy.getvalue(), variables), array)
    with h5py.File(hdf5 := io.BytesIO(), "w") as file:
        file["data/train"], file["data/test"] = array, array[:1]
    assert_array_equal(read(hdf5.getvalue(), variables, dataset="data/train"), array)
    with pytest.raises(pcli.BadInput, match="--dataset"):
        read(hdf5.getvalue(), variables)
    np.save(pickled := io.BytesIO(), np.array([{}]))
    with pytest.raises(pcli.BadInput, match="pickle"):
        read(pickled.getvalue(), variables)


def test_data_frames_and_parquet(read):
    frame = pytest.importorskip("pandas").read_csv(io.StringIO(CLEAN)).astype({"city": "category"})
    assert_array_equal(np.concatenate(list(read_rows(frame, VARIABLES))), ROWS)
    pytest.importorskip("pyarrow")
    assert_array_equal(read(frame.to_parquet()), ROWS)
