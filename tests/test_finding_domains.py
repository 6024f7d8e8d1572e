"""Steps, bounds, points and wild cells, in columns whose truth is known."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pcli import Variable
from pcli.learning.data import spool
from pcli.learning.data.domains import find_domain, widened
from pcli.learning.data.options import ColumnOptions
from pcli.learning.data.points import MAX_POINTS
from pcli.learning.data.preparation import prepared_table, prepared_together
from pcli.learning.data.spool import Pages
from pcli.learning.data.wild import tame_range
from pcli.learning.settings import Settings
from pcli.leaves.domains import WHOLE_LINE, Domain


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def pages(*columns):
    variables = tuple(Variable(f"x{at}") for at in range(len(columns)))
    return Pages.of(variables, np.array(columns, float).T, seed=0)


def prepared(rows, valid=None):
    return prepared_table(rows, valid, 0, ColumnOptions(), Settings())


@pytest.mark.parametrize("step", [1, 0.01, 0.25, 100, 5, 0.05, 1e-7, 2e12, 1 / 64, 0.3])
@pytest.mark.parametrize("offset", [0, -300, 50_000])
def test_the_step_is_the_coarsest_despite_the_noise_of_arithmetic(rng, step, offset):
    assert find_domain((offset + rng.integers(500, size=200)) * step).step == step


def test_the_noise_of_float32_and_of_sums_spoils_no_step(rng):
    prices = rng.integers(100_000, size=500) / 100
    assert find_domain(prices.astype(np.float32).astype(float)).step == 0.01
    assert find_domain(np.cumsum(prices)).step == 0.01
    assert find_domain(np.r_[0.1 + 0.2 - 0.3, 0.3 - 0.1 - 0.2, prices]) == Domain(0.01, low=0)
    assert_array_equal(np.sort(prepared(pages(prices.astype(np.float32))).source.page(0)[:, 0]), np.sort(prices))


def test_the_last_digits_of_large_numbers_are_no_noise(rng):
    assert find_domain(1e9 * rng.integers(1, 9, 200) + rng.integers(3, size=200)).step == 1
    assert find_domain(1e15 + rng.integers(4, size=200)).points == tuple(1e15 + np.arange(4))


@pytest.mark.parametrize("scale", [1e-30, 1e-9, 1, 1e4])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_unrounded_column_has_no_step(rng, scale, dtype):
    assert find_domain((scale * rng.normal(size=100)).astype(dtype).astype(float)) == WHOLE_LINE


def test_no_step_has_cells_that_float64_cannot_resolve(rng):
    assert find_domain(1e15 + rng.integers(1000, size=100)).step is None
    assert find_domain(1.7e9 + rng.integers(1000, size=100)).step == 1


@pytest.mark.parametrize(
    "values, step", [([10, 20, 40], 1), ([0.25, 0.75], 0.01), ([0] * 90 + [300, 600], 1), ([100] * 90 + [4, 6], 1)]
)
def test_a_few_values_bear_out_only_their_last_decimal(values, step):
    assert find_domain(np.array(values, float)).step == step


@pytest.mark.parametrize("values", [[0.25], [0], [-7], [math.pi], [0, 2.5], [-1, 0], [math.e, math.pi]])
def test_one_or_two_values_are_points_and_bounds(values):
    domain = find_domain(np.array([*values, np.nan] * 20))
    assert (domain.low, domain.high, domain.points) == (values[0], values[-1], tuple(values))
    starts, stops = domain.cells(np.array(values, float))
    assert (starts < values).all() and (values < stops).all()


def test_dates_have_the_step_of_their_spelling_at_least_and_no_bound_in_1970():
    minutes = Domain(dates="%Y-%m-%d %H:%M")
    assert find_domain(1.7e9 + 40 + 60 * np.array([1.0, 2, 7]), minutes) == Domain(60, dates=minutes.dates)
    assert find_domain(3600.0 * np.arange(400_000, 400_050), minutes).step == 3600


SMOOTH = {
    "poisson 1": lambda rng, size: rng.poisson(1, size),
    "poisson 30": lambda rng, size: rng.poisson(30, size),
    "geometric": lambda rng, size: rng.geometric(0.5, size),
    "narrow": lambda rng, size: rng.normal(0, 1, size).round(),
    "cents": lambda rng, size: rng.lognormal(1, 1, size).round(2),
    "uniform": lambda rng, size: rng.integers(size // 4, size=size),
    "unrounded": lambda rng, size: rng.exponential(1, size),
}


@pytest.mark.parametrize("draw", SMOOTH.values(), ids=SMOOTH)
def test_smooth_columns_have_no_points(rng, draw):
    found = [find_domain(draw(rng, size).astype(float)).points for size in [100, 1000, 20_000] * 30]
    assert sum(map(bool, found)) <= 1


@pytest.mark.parametrize("digits", [0, 2, 17])
def test_zeros_and_a_cap_are_points_and_bounds(rng, digits):
    values = np.minimum(rng.normal(80, 20, 1000).round(digits), 100) * (rng.random(1000) < 0.95)
    domain = find_domain(values)
    assert (domain.low, domain.high, domain.points) == (0, 100, (0, 100))
    assert_array_equal(domain.recorded(values), values)
    assert find_domain(-values - 3).low == -103


def test_the_points_are_the_commonest_few(rng):
    values = rng.normal(size=150)
    assert set(find_domain(np.repeat(values, np.arange(10, 160))).points) == set(values[-MAX_POINTS:])


def test_a_domain_widens_only_as_far_as_it_must():
    domain = Domain(0.25, low=1, high=3, points=(1, 3))
    assert widened(domain, np.array([1.5, np.nan])) == domain
    assert widened(domain, np.array([0.5, 2.1])) == Domain(0.05, 0, 3, (1, 3))
    assert widened(domain, np.array([-1.0, 4])) == Domain(0.25, points=(1, 3))
    unrounded = widened(domain, np.array([math.e]))
    assert (unrounded.step, unrounded.points) == (None, (1, 3)) and 0 < unrounded.point_width < 1e-3


def test_training_values_fill_their_own_cells_and_no_other_moves(rng):
    zeros = rng.exponential(size=3000) * (rng.random(3000) < 0.3)
    rows = pages(rng.poisson(9, 3000) / 4, zeros, rng.normal(size=3000), np.full(3000, math.pi))
    table = prepared_table(rows, None, 0, ColumnOptions(), Settings())
    read = rows.page(0)
    assert_array_equal(table.valid, read[: table.held_out])
    for variable, spread, values in zip(table.variables, table.page(0).T, read[table.held_out :].T):
        assert_array_equal(variable.domain.recorded(spread), values)
        starts, stops = variable.domain.cells(values)
        has_cell = starts < stops
        assert_array_equal(spread[~has_cell], values[~has_cell])
        counts, _ = np.histogram((spread - starts)[has_cell] / (stops - starts)[has_cell], 4, (0, 1))
        assert counts == pytest.approx(has_cell.sum() / 4, rel=0.15)
    assert np.abs(table.standardization.apply(table.page(0))).max() < 20


def test_steps_and_bounds_hold_for_every_page_and_the_validation_rows(rng, monkeypatch):
    monkeypatch.setattr(spool, "PAGE_CELLS", 1)
    monkeypatch.setattr(spool, "MIN_PAGE_ROWS", 100)
    cells = np.minimum(rng.poisson(20, (5, 3000)), 18).astype(float)
    cells[:4, 1234] = 10.5, -1, 19, 9e9 + 0.3
    valid = cells[:, :50].copy()
    valid[4, 7] = 10.1
    rows = pages(*cells)
    assert 10.5 not in rows.page(0)
    table = prepared(rows, pages(*valid))
    found = [(variable.domain.step, variable.domain.low, variable.domain.high) for variable in table.variables]
    assert found == [(0.5, 0, 18), (1, -math.inf, 18), (1, 0, math.inf), (1, 0, 18), (0.1, 0, 18)]
    assert sum(np.isnan(page).sum(0) for page in table.pages()).tolist() == [0, 0, 0, 1, 0]


def test_two_tables_get_the_same_domains(rng):
    a, b = prepared_together([pages(rng.integers(50, size=99)), pages(rng.integers(-9, 50, 99) / 2)], ColumnOptions())
    assert a.variables == b.variables == (Variable("x0", domain=Domain(0.5)),)


@pytest.mark.parametrize("wild", [[9e9], [-9999], [9e9, 9e9, 1e6, -1e300]])
def test_wild_cells_are_fenced_out(rng, wild):
    weights = rng.normal(70, 9, 600).round(1)
    low, high = tame_range(np.r_[weights, wild])
    assert low < weights.min() and weights.max() < high
    assert not any(low <= value <= high for value in wild)


HONEST = {
    "lognormal": lambda rng, size: rng.lognormal(0, 3, size),
    "pareto": lambda rng, size: rng.pareto(0.5, size),
    "cauchy": lambda rng, size: rng.standard_cauchy(size),
    "mostly zeros": lambda rng, size: rng.lognormal(9, 2, size) * (rng.random(size) < 0.02),
    "a far group": lambda rng, size: rng.normal(size=size) + 1e9 * (np.arange(size) < 8),
}


@pytest.mark.parametrize("draw", HONEST.values(), ids=HONEST)
def test_honest_tails_are_not_wild(rng, draw):
    alarms = 0
    for size in [12, 100, 3000] * 100:
        values = draw(rng, size)
        low, high = tame_range(values)
        alarms += values.min() < low or high < values.max()
    assert alarms <= 1
