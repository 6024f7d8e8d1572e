"""BIF, UAI, CNF, evidence and vtree files, as far as their records."""

import gzip
import os
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pcli_formats import circuits
from pcli_formats.errors import FormatError, TooLarge
from pcli_formats.foreign import vtree
from pcli_formats.foreign.vtree import VtreeRecord
from pcli_formats.networks import evidence
from pcli_formats.record import ReadOptions

OPTIONS = ReadOptions(limit=2**28, note=lambda _: None)
BIF = """network garden { property "by = me; or {you}"; }
variable rain { type discrete [ 2 ] { None, TRUE }; }
variable "the age" { type discrete [ 3 ] { <7.5, 12+, (1_2] }; property url = http://a/b; }
variable wet { type discrete [ 2 ] { very wet, dry }; }
probability ( rain ) { table 0.25, 0.75; } // the prior
probability ( "the age" ) { table 0.5, 0.5, 0; } /* and
another */ probability ( wet | "the age", rain ) {
  (12+, TRUE) 0.1, 0.9;
  (<7.5, None) 0.2, 0.8;
  default 0.3, 0.7;
  ((1_2], TRUE) 1e0, 0;
}
"""
WET = [[[0.2, 0.8], [0.3, 0.7]], [[0.3, 0.7], [0.1, 0.9]], [[0.3, 0.7], [1, 0]]]
UAI = "BAYES\n2\n2 3\n2\n1 0\n2 0 1\n2\n0.25 0.75\n6\n0.5 0.5 0\n0.1 0.2 0.7\n"
CNF = "c----\np cnf 5 6\n1 -2\n 3 0 2 2 0\nc between\n4 -4 1 0\n3 1 -2 0\n-1 0 0\n%\n0\n"


def read(content, notes=None):
    options = OPTIONS if notes is None else OPTIONS._replace(note=notes.append)
    return circuits.parse(content.encode() if isinstance(content, str) else content, "n", options)


def plain(network):
    return network.variables, [(scope, logs.tolist()) for scope, logs in network.tables], network.clauses


def test_bif_keeps_names_labels_and_rows():
    variables, tables, clauses = read(BIF)
    assert [(variable.name, variable.states) for variable in variables] == [
        ("rain", ("None", "TRUE")),
        ("the age", ("<7.5", "12+", "(1_2]")),
        ("wet", ("very wet", "dry")),
    ]
    assert [table.scope for table in tables] == [(0,), (1,), (1, 0, 2)]
    assert_allclose(np.exp(tables[2].logs), WET)
    assert clauses == []


def test_bif_without_commas_or_bars_and_with_a_flat_table():
    text = """/* old */ // style
    variable "a" { type discrete[2] { "x""y" }; property "position = (1, 2)" ; }
    probability ( "c" "a" b ) { table 0.1 0.2 0.3 0.4 0.45 0.35  0.9 0.8 0.7 0.6 0.55 0.65 ; }
    variable b { type discrete[3] { p q r }; }
    variable c { property p = 1; type discrete[2] { "u, 1", "v//2" }; }
    probability (a) { default 0.5 0.5; }
    probability (b | a) { ("y") 1 0 0; (x) 0 1 0 }"""
    variables, tables, _ = read(text)
    assert [variable.states for variable in variables] == [("x", "y"), ("p", "q", "r"), ("u, 1", "v//2")]
    assert tables[0].scope == (0, 1, 2)
    assert_allclose(np.exp(tables[0].logs[..., 0]), [[0.1, 0.2, 0.3], [0.4, 0.45, 0.35]])
    assert_allclose(np.exp(tables[2].logs), [[0, 1, 0], [1, 0, 0]])


def test_labels_that_look_like_syntax_keep_their_rows():
    text = """variable a { type discrete[2] { "x", "\\"x\\"" }; } variable b { type discrete[2] { table, default }; }
    probability (a | b) { (default) 1, 0; (table) 0, 1; } probability (b | ) { table 1, 0; }"""
    variables, tables, _ = read(text)
    assert variables[0].states == ("x", '"x"')
    assert_allclose(np.exp(tables[0].logs), [[0, 1], [1, 0]])


def test_labels_may_hold_commas_without_spaces():
    variables, tables, _ = read(BIF.replace("(1_2]", "(1,2]"))
    assert variables[1].states == ("<7.5", "12+", "(1,2]")
    assert_allclose(np.exp(tables[2].logs), WET)


def test_bif_against_pgmpy():
    readwrite = pytest.importorskip("pgmpy.readwrite")
    flat = (
        "network n {\n}\nvariable a {\ntype discrete [ 2 ] { x 1, y };\n}\n"
        "variable b b {\ntype discrete [ 3 ] { p, q, r };\n}\nvariable c {\ntype discrete [ 2 ] { u, v };\n}\n"
        "probability ( a ) {\ntable 0.4, 0.6;\n}\nprobability ( b b | a ) {\ntable 0.1, 0.2, 0.3, 0.4, 0.6, 0.4;\n}\n"
        "probability ( c | b b, a ) {\ntable 0.1, 0.2, 0.3, 0.4, 0.45, 0.35, 0.9, 0.8, 0.7, 0.6, 0.55, 0.65;\n}\n"
    )
    model = readwrite.BIFReader(string=flat).get_model()
    for text in (flat, str(readwrite.BIFWriter(model))):
        variables, tables, _ = read(text)
        assert len(tables) == 3
        for scope, logs in tables:
            *parents, child = (variables[at].name for at in scope)
            theirs = model.get_cpds(child)
            assert theirs.variables == [child, *parents]
            assert_allclose(np.exp(logs), np.moveaxis(theirs.values, 0, -1))


def test_a_rounded_row_is_kept_as_written():
    for typed, noted in [("0.7499", []), ("0.74", ["n:5: a row of the table of 'rain' sums to 0.99"])]:
        notes = []
        assert_allclose(np.exp(read(BIF.replace("0.75", typed), notes).tables[0].logs), [0.25, float(typed)])
        assert [note.removesuffix(", and is taken as it is") for note in notes] == noted


def test_uai_has_numbered_variables():
    variables, tables, _ = read(UAI)
    assert [(variable.name, variable.states) for variable in variables] == [("x1", ("0", "1")), ("x2", ("0", "1", "2"))]
    assert [table.scope for table in tables] == [(0,), (0, 1)]
    assert_allclose(np.exp(tables[1].logs), [[0.5, 0.5, 0], [0.1, 0.2, 0.7]])


def test_a_stray_row_of_a_uai_file_is_noted():
    notes = []
    assert_allclose(np.exp(read(UAI.replace("0.7\n", "0\n"), notes).tables[1].logs[1]), [0.1, 0.2, 0])
    assert len(notes) == 1 and notes[0].startswith("n:9: a row of the table of x2 sums to 0.3")


def test_cnf_keeps_each_clause_that_says_something_once():
    variables, tables, clauses = read(CNF)
    assert [variable.name for variable in variables] == ["x1", "x2", "x3", "x4", "x5"]
    assert (tables, clauses) == ([], [(1, -2, 3), (2,), (-1,), ()])


@pytest.mark.parametrize("line", ["c p show 1 2 0", "c ind 1 0"])
def test_a_projection_is_noted(line):
    notes = []
    read(CNF.replace("c between", line), notes)
    assert len(notes) == 1 and notes[0].startswith("n:5: the projection")


@pytest.mark.parametrize(
    ("text", "old", "new", "complaint"),
    [
        (BIF, "( rain ) { table 0.25,", "( rain | wet ) { default 0.25,", "7: the arcs form a cycle: .*wet -> rain"),
        (BIF, "( rain )", "( rain | rain )", "5: the arcs form a cycle"),
        (BIF, "default 0.3, 0.7;", "", r"7: the table of 'wet' lacks the row \(<7.5, TRUE\)"),
        (BIF, "(<7.5, None)", "(12+,TRUE)", r"9: .* has the row \(12\+, TRUE\) twice"),
        (BIF, "(<7.5, None)", "default", "10: .* has the row default twice"),
        (BIF, "(<7.5, None)", "(<7.5, Nane)", "9: 'Nane' is no label of 'rain'. Did you mean 'None'"),
        (BIF, "(<7.5, None)", "(<7.5)", "9: a row should have one label for each of 2 parents"),
        (BIF, "0.1, 0.9;", "0.1, 0.9", "8: .*semicolon"),
        (BIF, "default", "table", "10: a flat table gives all the rows"),
        (BIF, '"the age", rain', '"the age", rein', "7: 'rein' is no declared variable"),
        (BIF, '"the age", rain', "rain, rain", "7: 'wet' has the same parent twice"),
        (BIF, "probability ( rain ) { table 0.25, 0.75; }", "", "2: 'rain' has no table"),
        (BIF, '( "the age" )', "( rain )", "6: 'rain' has a second table"),
        (BIF, "variable wet", "variable rain", "4: variable 'rain' is declared twice"),
        (BIF, "very wet", "dry", "4: 'wet' has the label 'dry' twice"),
        (BIF, "[ 3 ]", "[ 4 ]", "3: 'the age' should have 4 labels, and has 3"),
        (BIF, "0.2, 0.8", "-0.2, 1.2", "9: .* cannot be negative"),
        (BIF, "0.2, 0.8", "nan, 0.8", "9: 'nan' is not a finite number"),
        (BIF, "0.2, 0.8", "0.2_0, 0.8", "9: '0.2_0' is not"),
        (BIF, "0.2, 0.8", "0,2, 0,8", "9: expected 2 numbers"),
        (BIF, "0.2, 0.8", "0.2, 0.08", "9: a row of the table of 'wet' sums to 0.28"),
        (BIF, "another */", "", "6: a comment is not closed"),
        (BIF, "0;\n}", "0;", "7: this block should have the form"),
        (UAI, "2\n1 0\n2 0 1\n2\n", "2\n2 1 0\n2 0 1\n6 1 0 1 0\n", "6: the arcs form a cycle: x"),
        (UAI, "2\n2 3\n", "3\n2 3 2\n", "3: x3, which the file calls 2, has no table"),
        (UAI, "2 0 1", "2 0 2", "6: a factor's scope"),
        (UAI, "0.5 0.5", "1.5 -0.5", "10: .* cannot be negative"),
        (UAI, "0.2 0.7", "nan 0.7", "11: 'nan' is not a finite number"),
        (UAI, "0.2 0.7", "0.2", "11: the file ends too early"),
        (UAI, "0.7\n", "0.7\n1", "12: '1' follows the last table"),
        (CNF, "5 6", "5 7", "2: the header's count of clauses is 7, and the file has 6"),
        (CNF, "5 6", "5 5", "2: the header's count of clauses is 5"),
        (CNF, "5 6", "5 6 2", "2: the header has more than"),
        (CNF, "5 6", "3 6", "6: '4' is no literal"),
        (CNF, "-1 0 0", "-1 0 2", "8: the last clause does not end with 0"),
        (CNF, "c between", "x 1 2 0", "5: 'x' is not a whole number"),
        (CNF, "p cnf", "p edge", "2: expected 'p cnf"),
        (CNF, "p cnf", "p wcnf", "2: this CNF has weights"),
        *[
            (CNF, "c between", line, "5: this CNF has weights")
            for line in ["c p weight 1 0.3 0", "w 1 0.3", "c t wmc", "c t pwmc", "c weights 0.5 0.5"]
        ],
    ],
    ids=lambda value: value[:24],
)
def test_a_malformed_network_is_named_with_its_line(text, old, new, complaint):
    assert old in text
    with pytest.raises(FormatError, match=f"^n:{complaint}"):
        read(text.replace(old, new, 1))


def test_huge_declared_sizes_are_refused():
    names = [f"v{at}" for at in range(41)]
    declared = "".join(f"variable {name} {{ type discrete [2] {{a, b}}; }}\n" for name in names)
    for text in [
        f"{declared}probability (v0 | {', '.join(names[1:])}) {{ default 0.5, 0.5; }}",
        BIF.replace("[ 3 ]", "[ 1000000000 ]"),
        "MARKOV 1 1000000000 0",
        "MARKOV 1000000000 2",
        "MARKOV 2 99999 99999 1 2 0 1 9999800001 1",
        "p cnf 1000000000 0",
    ]:
        with pytest.raises(TooLarge, match=r"^n:\d+: .*limit"):
            read(text)


SAVED = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "tabs": lambda text: re.sub(r"(?<!the)(?<!very) ", "\t", text).encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "padded": lambda text: ("\n" + text.replace("\n", " \n\n  ")).encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_the_way_of_saving_changes_nothing(save, tmp_path):
    for text in (BIF, UAI, CNF):
        assert plain(read(save(text))) == plain(read(text))
    assert [observation[:2] for observation in observations(tmp_path, save("2\n4 1\n0 2\n"))] == [(4, 1), (0, 2)]
    tree = VtreeRecord(["é", "b"], [(1, 0)])
    (tmp_path / "v").write_bytes(save(vtree.write(tree).decode()))
    assert circuits.read_any(tmp_path / "v", OPTIONS) == tree


def observations(tmp_path, content):
    (tmp_path / "e").write_bytes(content)
    return evidence.read(tmp_path / "e", OPTIONS)


def test_evidence_in_both_dialects(tmp_path):
    expected = [(4, 1, f"{tmp_path / 'e'}:2"), (0, 2, f"{tmp_path / 'e'}:3")]
    for content in [b"2\n4 1\n0 2", b"1\n2 4 1\n0 2\n", gzip.compress(b"3\n4 1\n0 2 4 1")]:
        assert observations(tmp_path, content) == expected
    assert observations(tmp_path, b"0") == observations(tmp_path, b"1\n0\n") == []


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"2\n1 0 1\n1 0 0", "1: the file holds 2 samples"),
        (b"3\n0 1\n2 1", "1: the count 3 asks for 6 more numbers"),
        (b"2\n0 1\n0 0", "3: variable 0 is observed in the states 1 and 0"),
        (b"1\n0 -1", "2: '-1' is not a whole number from 0 up"),
        (b"\n", r"\d: the file is empty"),
    ],
)
def test_malformed_evidence(tmp_path, content, complaint):
    with pytest.raises(FormatError, match=f"e:{complaint}"):
        observations(tmp_path, content)


@pytest.mark.parametrize("names", [["x1", "x2", "x3"], ["x1", "x5", "x2"], ['"a"\nL 9 9\r\\', " é\u2028# ", "x1"]])
def test_a_vtree_comes_back_and_pysdd_reads_it(tmp_path, names):
    tree = VtreeRecord(names, [(2, 0), (1, 3)])
    (tmp_path / "v").write_bytes(vtree.write(tree))
    assert circuits.read_any(tmp_path / "v", OPTIONS) == tree
    with pytest.raises(FormatError, match="A vtree goes with"):
        circuits.read(tmp_path / "v", OPTIONS)
    theirs = pytest.importorskip("pysdd.sdd").Vtree.from_file(bytes(tmp_path / "v"))
    assert [theirs.left().var(), theirs.right().left().var(), theirs.right().right().var()] == [2, 3, 1]


def test_numbered_variables_keep_their_numbers_in_a_vtree():
    text = vtree.write(VtreeRecord(["x3", "x1", "x2"], [(0, 1), (3, 2)])).decode()
    assert "named" not in text
    assert vtree.read(text, "v") == (["x1", "x2", "x3"], [(2, 0), (3, 1)])


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ("L 0 1\nL 1 1", "variable 1 is in two leaves"),
        ("L 0 1\nL 0 2", "node '0' is defined twice"),
        ("L 0 1\nI 1 0 0", "node '0' has two parents"),
        ("L 0 1\nI 1 0 2", "node '2' is used before it is defined"),
        ("L 0 1\nL 2 2", "the file ends with 2 trees"),
    ],
)
def test_a_malformed_vtree(lines, complaint):
    with pytest.raises(FormatError, match=f"v:3: {complaint}"):
        vtree.read(f"vtree 3\n{lines}", "v")


@pytest.mark.parametrize("text", [CNF, "vtree 1\nL 0 1", "circuit 1\nvar a categorical x y\nu = categorical a 1 2"])
def test_any_file_may_be_a_pipe(text):
    reading, writing = os.pipe()
    os.write(writing, gzip.compress(text.encode()))
    os.close(writing)
    kind = type(circuits.read_any(f"/dev/fd/{reading}", OPTIONS)).__name__
    os.close(reading)
    assert kind == {"c-": "NetworkRecord", "vt": "VtreeRecord", "ci": "Record"}[text[:2]]
