"""The table of requirements agrees with what is refused, with `info`, and with the manual."""

import re
from functools import partial
from itertools import product

import pytest

import pcli
from conftest import ROOT
from pcli.inference import requirements, structure
from pcli.inference.requirements import DECOMPOSABLE, FINITE_MASS, NON_NEGATIVE, unmet

TABLE_2 = [
    (requirements.INTEGRAL, pcli.integrate),
    (requirements.CROSS_ENTROPY, pcli.cross_entropy),
    (requirements.ENTROPY, pcli.entropy),
    (requirements.RENYI_ENTROPY, partial(pcli.renyi_entropy, alpha=0.5)),
    (requirements.NATURAL_RENYI_ENTROPY, partial(pcli.renyi_entropy, alpha=3)),
    (requirements.MUTUAL_INFORMATION, partial(pcli.mutual_information, x=["a"], y=["b"])),
    (requirements.KLD, pcli.kld),
    (requirements.RENYI_DIVERGENCE, partial(pcli.renyi_divergence, alpha=1.5)),
    (requirements.NATURAL_RENYI_DIVERGENCE, partial(pcli.renyi_divergence, alpha=3)),
    (requirements.SQUARED_HELLINGER, pcli.squared_hellinger),
    (requirements.CHI_SQUARED, pcli.chi_squared),
    (requirements.ITAKURA_SAITO, pcli.itakura_saito),
    (requirements.CAUCHY_SCHWARZ, pcli.cauchy_schwarz),
    (requirements.SQUARED_LOSS, pcli.squared_loss),
]
TABLE_1 = [
    (requirements.SUM, pcli.sum),
    (requirements.PRODUCT, pcli.multiply),
    (requirements.NATURAL_POWER, partial(pcli.power, alpha=2)),
    (requirements.REAL_POWER, partial(pcli.power, alpha=0.5)),
    (requirements.QUOTIENT, pcli.divide),
    (requirements.LOGARITHM, pcli.log),
    (requirements.SUPPORT, pcli.support),
    (requirements.UNIFORM, pcli.uniform),
]
OTHERS = [
    (requirements.WHOLE_POWER, partial(pcli.power, alpha=-1)),
    (requirements.DISTRIBUTION, partial(pcli.sample, n=1)),
    (requirements.EXPECTATION, pcli.expect),
    (requirements.EXACT_MAP, pcli.map),
]

# `ab` and `bc` are deterministic sums over two variables each, so no vtree has both. Nothing is 0 anywhere.
PARTS = """circuit 1
var a categorical 0 1
var b categorical 0 1
var c categorical 0 1
var d categorical 0 1
a = categorical a 1 {number}
c = categorical c 2 {number}
d = categorical d 3 {number}
signed = categorical d 20 -{number}
b0 = indicator b 0
b1 = indicator b 1
d0 = indicator d 0
d1 = indicator d 1
b = sum b0 b1
ab0 = product a b0
ab1 = product a b1
ab = sum ab0 {number}*ab1
bc0 = product b0 c
bc1 = product b1 c
bc = sum bc0 {number}*bc1
"""
OUTPUTS = {
    "factorised": "out = product a b c d",
    "on one vtree": "out = product ab c d",
    "on another vtree": "out = product a bc d",
    "not deterministic": "x = product ab c d\ny = product ab c d1\nout = sum x y",
    "not structured": "x = product ab c d0\ny = product a bc d1\nout = sum x y",
    "neither": "x = product ab c d\ny = product a bc d\nout = sum x y",
    "signed": "out = product ab c signed",
    "not decomposable": "out = product ab bc d",
}


@pytest.fixture
def circuits(parse):
    """A circuit of each kind. Another number gives other functions."""
    return lambda number: {kind: parse(PARTS.format(number=number) + text) for kind, text in OUTPUTS.items()}


def missing(row, inputs):
    """What the table says that the inputs lack."""
    needs = [unmet(circuit, row, position) for position, circuit in enumerate(inputs)]
    names = {need.name.replace("_", "-") for need in needs if need}
    if row.compatible and not structure.compatible(*inputs):
        names.add("compatible")
    return names


def refusal(query, inputs):
    try:
        query(*inputs)
    except pcli.NotTractable as error:
        return str(error)
    return None


@pytest.mark.parametrize(("row", "query"), TABLE_1 + TABLE_2 + OTHERS, ids=lambda value: getattr(value, "name", ""))
def test_a_query_is_refused_just_where_the_table_says(circuits, row, query):
    choices = [circuits(number) for number in (2, 3)[: len(row.inputs)]]
    for kinds in product(*choices):
        inputs = [choice[kind] for choice, kind in zip(choices, kinds)]
        lacking = missing(row, inputs)
        if kinds == ("not structured", "not structured"):
            lacking -= {"compatible"}  # the branches that clash are 0 together, so the walk never pairs them
        message = refusal(query, inputs)
        if lacking:
            assert message and re.search(r"needs (?:a )?(\S+) circuit", message)[1] in lacking, kinds
        else:
            assert message is None, kinds


def test_an_infinite_divergence_needs_less_than_its_row(parse):
    head = "circuit 1\nvar a categorical u v\n"
    p = parse(head + "x = categorical a 1 2\ny = categorical a 2 1\nout = sum x y")
    assert unmet(p, requirements.KLD) == requirements.DETERMINISTIC
    assert pcli.kld(p, parse(head + "out = indicator a u")) == float("inf")


def test_a_row_may_have_its_own_way_out(sample):
    with pytest.raises(
        pcli.NotTractable, match=r"gives such a circuit\. --approximate takes any circuit, and --of [^.]*\.$"
    ):
        pcli.map(sample("mixture"))


def test_info_allows_what_the_table_does(circuits, parse):
    allowed = {kind: list(pcli.info(circuit)["allows"].values()) for kind, circuit in circuits(2).items()}
    assert allowed["on one vtree"] == allowed["not structured"] == [True] * 6
    assert allowed["not deterministic"] == [True, True, True, True, False, False]
    assert allowed["neither"] == [True, True, False, False, False, False]
    assert allowed["signed"] == [True, False, True, False, False, False]
    assert allowed["not decomposable"] == [False] * 6
    without_mass = parse("circuit 1\nvar a categorical u v\nout = categorical a 0 0")
    assert list(pcli.info(without_mass)["allows"].values()) == [True, False, True, False, True, False]


def in_words(row, inputs, implied):
    """A row as the manual's "Needs" columns put it, without the needs that the text above the table gives."""
    needs = [", ".join(str(need) for need in own if need not in implied) for own in row.inputs]
    parts = ["compatible"] if row.compatible else []
    if len(needs) == 1:
        parts += needs
    elif needs[0] and needs[0] == needs[1]:
        parts.append(f"both {needs[0]}")
    else:
        parts += [f"{name} {own}" for name, own in zip(inputs, needs) if own]
    return capitalised("; ".join(parts))


def capitalised(text):
    return text[:1].upper() + text[1:]


@pytest.mark.parametrize(
    ("heading", "rows", "inputs", "implied"),
    [
        ("Table 1", [requirements.EXPONENTIAL, *(row for row, _ in TABLE_1)], "AB", {DECOMPOSABLE}),
        ("Table 2", [row for row, _ in TABLE_2], "PQ", {DECOMPOSABLE, NON_NEGATIVE, FINITE_MASS}),
    ],
)
def test_the_manual_lists_the_same_needs(heading, rows, inputs, implied):
    section = (ROOT / "docs/atlas.md").read_text().split(f"## {heading}")[1].split("\n## ")[0]
    header, *body = ([cell.strip() for cell in line.split("|")[1:]] for line in re.findall(r"(?m)^\| .*", section))
    listed = {cells[0]: cells[header.index("Needs")] for cells in body}
    assert listed == {capitalised(row.title): in_words(row, inputs, implied) for row in rows}
