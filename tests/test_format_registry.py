"""What every entry in the registries of circuit and table formats promises."""

import gzip
import io
import re

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pcli
from pcli.io.tables import read_rows
from pcli.leaves.variables import Variable
from pcli_formats import registry
from pcli_formats.tables import opening

# Each sample is 1/4 at x1 = 0 and 3/4 at x1 = 1, but for the SDD and the CNF, which can only be 0 or 1.
PC = "circuit 1\nvar x1 categorical 0 1\nout = categorical x1 0.25 0.75\n"
TREE = (
    '{"left_children":[1,-1,-1],"right_children":[2,-1,-1],"split_indices":[0,0,0],'
    '"split_conditions":[0.5,0.25,0.75],"tree_param":{}}'
)
SAMPLES = {
    "pc": PC,
    "psdd": f"c a comment\npsdd 1\nT 0 0 1 {np.log(0.75)}\n",
    "sdd": "sdd 1\nL 0 0 1\n",
    "jpc": f"jpc 1\nC 0 0 1 {np.log(0.25)} {np.log(0.75)}\n",
    "circuit": "Regression Circuit\nT 0 0 1 0.5\nB 0.25\n",
    "uai": "MARKOV\n1\n2\n1\n1 0\n2\n0.25 0.75\n",
    "bif": "network n {}\nvariable x1 { type discrete [2] {0, 1}; }\nprobability (x1) { table 0.25, 0.75; }\n",
    "cnf": "p cnf 1 1\n1 0\n",
    "xgboost": '{"learner":{"objective":{"name":"reg:squarederror"},'
    '"learner_model_param":{"num_feature":"1","num_class":"0","base_score":"0"},'
    '"gradient_booster":{"name":"gbtree","model":{"tree_info":[0],"trees":[' + TREE + "]}}}}",
}
STATES = {"x1": [0, 1]}

every_format = pytest.mark.parametrize("format", registry.FORMATS, ids=lambda format: format.name)
every_writable = pytest.mark.parametrize("format", registry.WRITABLE.values(), ids=lambda format: format.name)


def test_no_two_formats_claim_the_same_name_word_or_suffix():
    for field in ("first_words", "suffixes"):
        claims = [claim for format in registry.FORMATS for claim in getattr(format, field)]
        assert len(set(claims)) == len(claims)
    assert len({format.name for format in registry.FORMATS}) == len(registry.FORMATS)


@every_format
def test_an_entry_is_whole(format):
    assert bool(format.magic) != bool(format.first_words)
    assert bool(format.writer) == bool(format.suffixes)
    assert format.writer or not (format.restriction or format.companion)


@every_format
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_a_format_is_told_by_its_content(parse, tmp_path, format, compress):
    if format.magic:
        pcli.save(parse(PC), tmp_path / "sample", format.name)
        content = (tmp_path / "sample").read_bytes()
    else:
        content = SAMPLES[format.name].encode()
    circuit = parse(compress(content), "misnamed.csv")
    assert_allclose(pcli.eval(circuit, STATES), [0, 1] if format.name in ("sdd", "cnf") else [0.25, 0.75])


@pytest.mark.parametrize("format", [format for format in registry.FORMATS if format.first_words], ids=lambda f: f.name)
def test_a_reader_gets_the_files_with_each_of_its_first_words(parse, format):
    sample = SAMPLES[format.name]
    usual = next(word for word in format.first_words if word in sample)
    for word in format.first_words:
        starting_with_it = sample[sample.index(word) :] if word in sample else sample.replace(usual, word, 1)
        assert parse(starting_with_it).names == parse(PC).names
        with pytest.raises(pcli.BadInput, match=r"c\.pc:1: (?!this is no circuit)"):
            parse(word)


@every_writable
def test_each_suffix_writes_the_format_and_it_reads_back(parse, tmp_path, format):
    pcli.save(parse(PC), tmp_path / "named", format.name)
    for suffix in format.suffixes:
        pcli.save(parse(PC), tmp_path / f"out{suffix.upper()}")
        assert (tmp_path / f"out{suffix.upper()}").read_bytes() == (tmp_path / "named").read_bytes()
        pcli.save(parse(PC), tmp_path / f"packed{suffix}.gz")
        assert_allclose(pcli.eval(pcli.load(tmp_path / f"packed{suffix}.gz"), STATES), [0.25, 0.75])
    if format.companion:
        assert (tmp_path / f"packed{format.companion.suffix}").stat().st_size


@every_writable
def test_a_format_holds_a_circuit_or_refuses_it_as_its_entry_says(parse, tmp_path, format):
    limits = format.restriction
    overlapping = "a = categorical x1 0.5 0.5\nb = categorical x1 0.1 0.9\nmixed = sum 0.5*a 0.5*b\n"
    two_variables = "var x2 categorical 0 1\nc = categorical x2 0.5 0.5\nd = categorical x2 0.9 0.1\n"
    mixture = f"{PC}{overlapping}{two_variables}p = product a c\nq = product b d\ns = sum 0.5*p 0.5*q\n"
    refused = {
        "circuit 1\nvar x1 real\nout = gaussian x1 mean=0 std=1\n": limits,
        PC.replace("0.25 0.75", "-1 2"): limits,
        PC.replace("0 1", "0 1 2").replace("0.75", "0.5 0.25"): limits and limits.variables == "Boolean",
        PC.replace("0.25", "2"): limits and limits.only_distributions,
        mixture: limits and "deterministic" in limits.properties,
    }
    rows = {"x1": [0, 1], "x2": [1, 1]}
    for text, is_refused in refused.items():
        if is_refused:
            with pytest.raises(pcli.NotTractable, match=rf"the \.{format.name} format"):
                pcli.save(parse(text), tmp_path / "out", format.name)
        else:
            pcli.save(parse(text), tmp_path / "out", format.name)
            assert_allclose(pcli.eval(pcli.load(tmp_path / "out"), rows), pcli.eval(parse(text), rows))


def test_the_message_for_another_file_lists_every_format(parse):
    listed = (
        "pcli reads its own HDF5 files, text that starts with 'circuit 1', "
        ".psdd, .sdd, .jpc, .circuit, .uai, .bif and .cnf files, and XGBoost's JSON."
    )
    with pytest.raises(pcli.BadInput, match=re.escape(listed)):
        parse("sky,temp\n")


def test_the_flag_offers_the_formats_that_are_written(sh):
    assert "'h5', 'pc', 'psdd', 'jpc'" in sh.refusal("pcli normalize dice.pc --format uai", 2)


def npy(rows):
    stream = io.BytesIO()
    np.save(stream, rows)
    return stream.getvalue()


def parquet(rows):
    pyarrow = pytest.importorskip("pyarrow")
    stream = io.BytesIO()
    pytest.importorskip("pyarrow.parquet").write_table(pyarrow.table({"x1": rows[:, 0], "x2": rows[:, 1]}), stream)
    return stream.getvalue()


def hdf5(rows):
    stream = io.BytesIO()
    with h5py.File(stream, "w") as file:
        file["rows"] = rows
    return stream.getvalue()


TABLE_WRITERS = {
    "a .npy file": npy,
    "a Parquet file": parquet,
    "an HDF5 file": hdf5,
    "a workbook or a zip archive": lambda rows: b"PK\x03\x04",
    "JSON": lambda rows: b'[{"x1": 0.5}]',
    "delimited text": lambda rows: b"x1,x2\n0.5,1\n-2,0\n",
}


@pytest.mark.parametrize("format", opening.FORMATS, ids=lambda format: format.description)
def test_a_table_format_is_told_by_its_content(tmp_path, format):
    rows = np.array([[0.5, 1], [-2, 0]])
    (tmp_path / "table").write_bytes(TABLE_WRITERS[format.description](rows))
    blocks = read_rows(tmp_path / "table", (Variable("x1"), Variable("x2", ("0", "1"))))
    if format.read:
        assert_array_equal(np.concatenate(list(blocks)), rows)
    else:
        with pytest.raises(pcli.BadInput, match=f"is {format.description}. Save the table as CSV"):
            next(blocks)
