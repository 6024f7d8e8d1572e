"""Formulas speak of recorded values, against scipy's distribution functions on a mixture made by hand."""

import datetime
import operator
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import pcli
from pcli.leaves.domains import Domain

COUNTS = Domain(1, 0)
AMOUNTS = Domain(low=0, points=(0.0,), point_width=0.5)
WEIGHTS = np.array([0.3, 0.7])
N = stats.norm([3, 6], [1, 2])
Y = stats.norm([0, 1], [1, 1])
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def with_domains(circuit, **domains):
    variables = tuple(v._replace(domain=domains.get(v.name, v.domain)) for v in circuit.variables)
    return replace(circuit, variables=variables)


def mixture(domain=COUNTS):
    """The state k tells the two parts apart, so it is deterministic."""
    parts = [
        pcli.categorical("k", {"a": 1 - k, "b": k})
        * pcli.gaussian("n", N.mean()[k], N.std()[k])
        * pcli.gaussian("y", Y.mean()[k], Y.std()[k])
        for k in (0, 1)
    ]
    return with_domains(pcli.sum(*parts, weights=WEIGHTS), n=domain)


def joint(start, stop):
    """The mass of each state of k with n in an interval."""
    return WEIGHTS * (N.cdf(stop) - N.cdf(start))


def posterior(start, stop):
    return joint(start, stop) / joint(start, stop).sum()


@pytest.mark.parametrize("step", [1, 0.1, 0.25])
@pytest.mark.parametrize("order", ORDERS)
def test_an_order_counts_the_cells_whose_values_meet_it(step, order):
    p = mixture(Domain(step, 0))
    values = np.round(np.arange(-200, 400) * step, 2)
    masses = np.array([joint(value - step / 2, value + step / 2).sum() for value in values])
    for bound in (3, 3.3, 3.5, 3.7, 3.0000001, 2.9999999, 1e-9, -1, 1e18, -1e18):
        expected = masses[ORDERS[order](values, bound)].sum()
        assert pcli.prob(p, f"n {order} {bound}") == pytest.approx(expected, abs=1e-12), bound


@pytest.mark.parametrize(
    ("formula", "intervals"),
    [
        ("n = 3", [(2.5, 3.5)]),
        ("n != 3", [(-np.inf, 2.5), (3.5, np.inf)]),
        ("n in (3, 4, 7)", [(2.5, 4.5), (6.5, 7.5)]),
        ("n not in (3, 4) and n > 2", [(4.5, np.inf)]),
        ("n = 1 or not (n != 5)", [(0.5, 1.5), (4.5, 5.5)]),
        ("n = 3 and n = 4", []),
        ("n > 3 and n < 4", []),
    ],
)
def test_a_value_is_its_cell_anywhere(formula, intervals):
    expected = sum(joint(*interval).sum() for interval in intervals)
    assert pcli.prob(mixture(), formula) == pytest.approx(expected)


def test_a_point_is_a_cell_without_a_step():
    p = mixture(AMOUNTS)
    for formula, interval in {
        "n = 0": (-0.25, 0.25),
        "n > 0": (0.25, np.inf),
        "n >= 0": (-0.25, np.inf),
        "n < 0.1": (-np.inf, 0.25),
        "n <= -0.1": (-np.inf, -0.25),
        "n <= 2.2": (-np.inf, 2.2),
    }.items():
        assert pcli.prob(p, formula) == pytest.approx(joint(*interval).sum()), formula


@pytest.mark.parametrize(
    ("domain", "formula", "complaint"),
    [
        (COUNTS, "n = 3.2", "off the step of n"),
        (COUNTS, "n in (3, 3.2)", "off the step of n"),
        (AMOUNTS, "n != 2", "no point of n"),
        (Domain(), "n = 3", "probability 0"),
        (Domain(), "n != 3", "no step or points"),
    ],
)
def test_a_value_without_a_cell_is_no_event(domain, formula, complaint):
    with pytest.raises(pcli.BadInput, match=complaint):
        pcli.prob(mixture(domain), formula)
    with pytest.raises(pcli.BadInput):
        pcli.prob(mixture(domain), "k = a", given=f"{formula} or k = b")


@pytest.mark.parametrize("given", ["n = 3", "n = 3.0000000000000004 and n <= 3 and n = 3", {"n": 3}, {"n": np.int8(3)}])
def test_an_observed_value_is_its_cell(given):
    p = mixture()
    shares = posterior(2.5, 3.5)
    assert pcli.integrate(p, given=given) == pytest.approx(joint(2.5, 3.5).sum())
    assert pcli.prob(p, "k = a and n = 3 and n < 3.2 and n != 4", given=given) == pytest.approx(shares[0])
    assert pcli.prob(p, "n < 3", given=given) == 0
    assert pcli.moment(p, "n", "y", given=given) == pytest.approx(3 * shares @ Y.mean())
    assert pcli.entropy(p, given=given) == pytest.approx(stats.entropy(shares) + shares @ Y.entropy())
    assert pcli.condition(p, given).names == ["k", "y"]
    assert set(pcli.sample(p, 20, given=given)["n"]) == {3}
    assert pcli.map(p, given=given)["n"] == 3


def test_a_value_without_a_cell_is_observed_as_it_is():
    heights = WEIGHTS * N.pdf(3.45)
    assert pcli.prob(mixture(), "k = a", given="n = 3.45") == pytest.approx(heights[0] / heights.sum())
    assert pcli.prob(mixture(), "n > 3.4 and n < 3.5 and n != 3", given={"n": 3.45}) == pytest.approx(1)


@pytest.mark.parametrize("given", ["n in (3, 4)", {"n": [3, 4]}])
def test_a_list_of_values_keeps_the_variable(given):
    conditional = pcli.condition(mixture(), given)
    assert conditional.variables == mixture().variables
    assert pcli.prob(conditional, "n = 3") == pytest.approx(joint(2.5, 3.5).sum() / joint(2.5, 4.5).sum())


def test_observing_a_cell_that_a_sum_splits_loses_determinism():
    def halves(cut):
        left = pcli.uniform_density("n", 0, cut) * pcli.gaussian("y", 0, 1)
        right = pcli.uniform_density("n", cut, 9) * pcli.gaussian("y", 5, 1)
        return with_domains(left + right, n=COUNTS)

    assert pcli.entropy(halves(3.5), given="n = 3") == pytest.approx(stats.norm.entropy())
    with pytest.raises(pcli.NotTractable, match="deterministic"):
        pcli.entropy(halves(3), given="n = 3")


def test_each_circuit_reads_a_condition_by_its_own_cells():
    p = mixture()
    q = mixture(Domain(3))
    expected = stats.entropy(posterior(2.5, 3.5), posterior(1.5, 4.5))
    assert pcli.kld(p, q, given="n = 3") == pytest.approx(expected)
    assert pcli.query("integral(p * log(p / q))", p=p, q=q, given="n = 3") == pytest.approx(expected)
    assert pcli.kld(p, q, given="n <= 3") == pytest.approx(np.log(joint(-99, 4.5).sum() / joint(-99, 3.5).sum()))
    assert pcli.kld(p, q) == pytest.approx(0, abs=1e-12)


def test_a_condition_beyond_a_bound_drops_it():
    p = with_domains(pcli.gaussian("n", 20, 3), n=COUNTS)
    assert pcli.condition(p, "n < 30").variables[0].domain == COUNTS
    assert pcli.condition(p, "n < 0").variables[0].domain == Domain(1)


def test_dates():
    day = (datetime.date(2022, 7, 1) - datetime.date(1970, 1, 1)).days
    p = with_domains(pcli.gaussian("d", day + 2, 3), d=Domain(1, dates="%Y-%m-%d"))
    assert pcli.prob(p, "d >= 2022-07-01") == pytest.approx(stats.norm.sf(-0.5, 2, 3))
    cell = stats.norm.cdf(0.5, 2, 3) - stats.norm.cdf(-0.5, 2, 3)
    assert pcli.prob(p, "d in ('2022-07-01')") == pytest.approx(cell)
    moments = datetime.date(2022, 7, 1), datetime.datetime(2022, 7, 1), np.datetime64("2022-07-01", "ns"), "2022-07-01"
    for moment in moments:
        assert pcli.integrate(p, given={"d": moment}) == pytest.approx(cell)
    for wrong in ("d > 2022", "d > 2022-02-30", {"d": "July"}, {"d": np.datetime64("NaT", "s")}):
        with pytest.raises(pcli.BadInput, match="ISO 8601"):
            pcli.integrate(p, given=wrong)


@pytest.mark.parametrize("time", ["1970-01-02 00:01", "'1970-01-02 00:01:00'", "1970-01-02T01:01+01:00"])
def test_times(time):
    p = with_domains(pcli.gaussian("t", 86400, 100), t=Domain(60, dates="%Y-%m-%dT%H:%MZ"))
    assert pcli.prob(p, f"t <= {time} and t > 1970-01-01") == pytest.approx(stats.norm.cdf(90, 0, 100))
