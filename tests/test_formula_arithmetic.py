"""Linear comparisons and counts in formulas."""

import re

import pytest

import pcli
from pcli.leaves.domains import Domain
from pcli.leaves.variables import Variable
from pcli.logic import formulas
from pcli.logic.syntax import FALSE, TRUE, Among, Below, Compound, Count, negation

VARIABLES = (
    Variable("t"),
    Variable("n", ("-1", "0.1", "2", "3.0")),
    Variable("sky", ("sun", "12+", "1-2", "t")),
    Variable("count", ("0", "1")),
    Variable("day", domain=Domain(step=1, dates="%Y-%m-%d")),
    Variable("dose", domain=Domain(step=0.1)),
    *map(Variable, ["a-b", "x*y", "1", "wind speed", "dose-1"]),
)
SUN = Among(2, frozenset([0]))


def tree(text):
    formula, _ = formulas.parse(text, VARIABLES)
    return formula.parts[0] if len(formula.parts) == 1 else formula


@pytest.mark.parametrize(
    ("linear", "plain"),
    [
        ("2*t + 1 < 30", "t < 14.5"),
        ("2*t+1<30", "t < 14.5"),
        ("10 - t <= 7", "t >= 3"),
        ("30 > t", "t < 30"),
        ("-t ≥ −2", "t <= 2"),
        ("t/2 >= 1 - t*1.5", "t >= 0.5"),
        ("t < - -1e-1*3", "t < 0.3"),
        ("t + 0.1 <= 0.3", "t <= 0.2"),
        ("8/2/2 - 1 - 3 < t", "t > -2"),
        ("(t - 32) * 5/9 > (20)", "t > 68"),
        ("not((t+1)*2 < 4 or (sky = sun)) and ((t)) < 9", "not (t < 1 or sky = sun) and t < 9"),
        ("2*a-b + 1 < 3 and -x*y/2 < 1", "a-b < 1 and x*y > -2"),
        ('2*"1" - 1 < `1` and "wind speed"/2 < 1', '1 < 1 and "wind speed" < 2'),
        ("2*dose - 1 < 1 and 2 * dose-1 < 1", "dose < 1 and dose-1 < 0.5"),
        ("3*dose = 0.3 or 1 != dose/2", "dose = 0.1 or not dose = 2"),
        ("3*n <= 0.3", "n in (-1, 0.1)"),
        ("1 - n < 0", "n in (2, 3)"),
        ("n = 1 + 2", "n = 3"),
        ("2 != n", "n in (-1, 0.1, 3)"),
        ("2*count > 1", "count = 1"),
    ],
)
def test_a_linear_comparison_is_solved(linear, plain):
    assert tree(linear) == tree(plain)


def test_a_variable_may_cancel():
    assert (tree("t + 1 > t"), tree("0*t > 0")) == (TRUE, FALSE)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a-b < -1e-3", Below(6, -0.001, False)),
        ("x*y <= +2", Below(7, 2, True)),
        ("1 < 2", Below(8, 2, False)),
        ("t < 1", Below(0, 1, False)),
        ("dose-1 < 2", Below(10, 2, False)),
        ("sky in (12+, 1-2)", Among(2, frozenset([1, 2]))),
        ("sky = t", Among(2, frozenset([3]))),
        ("n = -1", Among(1, frozenset([0]))),
        ("count in (1)", Among(3, frozenset([1]))),
        ("day < 1970-01-11", Below(4, 10, False)),
    ],
)
def test_names_labels_and_dates_are_no_arithmetic(text, expected):
    assert tree(text) == expected


@pytest.mark.parametrize(
    ("comparison", "allowed"),
    [
        ("<= 1", {0, 1}),
        ("< 1", {0}),
        ("= 2", {2}),
        ("!= 2", {0, 1, 3}),
        (">= 2", {2, 3}),
        ("> 1.5", {2, 3}),
        ("> 3", set()),
        ("≥ -1", {0, 1, 2, 3}),
        ("in (1, 3)", {1, 3}),
        ("not in (1, 3)", {0, 2}),
    ],
)
def test_a_count_allows_some_numbers(comparison, allowed):
    parts = (SUN, SUN, Compound("or", (Below(0, 1, False), negation(SUN))))
    assert tree(f"count(sky = sun, sky in (sun), 2*t < 2 or not sky = sun) {comparison}") == Count(parts, allowed)


def test_counts_nest():
    inner = Count((Among(3, frozenset([1])),), {0})
    assert tree("not (COUNT (count(count = 1) = 0, sky = sun) = 1)") == negation(Count((inner, SUN), {1}))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("t < dose", "takes one variable, and this has t and dose"),
        ("t + n < 1", "takes one variable"),
        ("t * (t + 1) < 1", "product of the variable with itself"),
        ("t**2 < 1", "a power"),
        ("1/t < 1", "division by the variable"),
        ("t/(1 - 1) < 1", "divides by zero"),
        ("2*tt < 1", "no variable 'tt'"),
        ("1 + 1 < 3", "has no variable"),
        ("2*dose-1 < 1", "two readings"),
        ("2*sky < 1", "states that are not numbers"),
        ("2*n = 5", "no state at which"),
        ("day + 1 < 3", "day has dates"),
        ("day < 2021-13-04", "2021-13-04"),
        ("t < 2021-03-04", "a date stands alone"),
        ("t/1e300 < 1e300", "beyond the range"),
        ("2*t = 1", "only --given can observe it"),
        ("2*t != 1", "no step or points"),
        ("2*n in (4)", "only a variable"),
        ("t + < 1", "expected a variable or a number"),
        ("count() = 0", "expected a variable"),
        ("count(t < 1)", "after count"),
        ("1 <= count(t < 1)", "on the left"),
    ],
)
def test_a_bad_comparison_is_explained(text, complaint):
    with pytest.raises(pcli.BadInput, match=re.escape(complaint)):
        tree(text)


def test_only_the_outermost_and_observes():
    assert formulas.parse("2*t + 1 = 4 and sky = sun", VARIABLES, observing=True)[1] == {0: 1.5}
    with pytest.raises(pcli.BadInput, match="outermost"):
        formulas.parse("count(t = 1) = 1", VARIABLES, observing=True)


@pytest.mark.parametrize("text", ["t" + "*1e300" * 99 + " < 1", "t < " + "(" * 999, "count(" * 999], ids=len)
def test_arithmetic_and_counts_have_limits(text):
    with pytest.raises(pcli.OverLimit):
        tree(text)


def test_probabilities_of_linear_comparisons(parse):
    uniform = parse("circuit 1\nvar t real\nout = polynomial t 0.1 within=0,10")
    assert pcli.prob(uniform, "2*t + 1 < 12 and 10 - t <= 7") == pytest.approx(0.25)
    # In floats 3 × 0.1 exceeds 0.3, and 0.3 / 3 falls short of 0.1.
    assert pcli.prob(uniform, "3*t <= 0.3", given="t = 0.1") == 1
    assert pcli.prob(uniform, "3*t < 0.3", given="t = 0.1") == 0
    stepped = parse("circuit 2\nvar t real step=0.1\nout = polynomial t 1 within=-0.05,0.95")
    assert pcli.prob(stepped, "3*t <= 0.3") == pytest.approx(0.2)
    assert pcli.prob(stepped, "0.3 > t + 0.1") == pytest.approx(0.2)
    die = parse("circuit 1\nvar n categorical 1 2 3\nout = categorical n 0.5 0.3 0.2")
    assert pcli.prob(die, "n/10 + 0.1 <= 0.3") == pytest.approx(0.8)
