"""What is learned of each column by itself: its histogram and its flow."""

import numpy as np
import pytest
from scipy import stats

from pcli.learning.columns.splines import column_spline
from pcli.leaves.domains import WHOLE_LINE, Domain


def cdf(spline, x):
    x = np.asarray(x, float)
    return stats.norm.cdf(spline.forward(np.zeros(x.shape, int), x))


def log_density(spline, x):
    z, slope = spline.along(spline.locate(np.zeros(len(x), int), x), x)
    return stats.norm.logpdf(z) + np.log(slope)


@pytest.mark.parametrize(
    "truth", [stats.norm(5, 2), stats.expon(), stats.t(2), stats.lognorm(2), stats.uniform(1e9, 1e-2)]
)
def test_unseen_values_have_nearly_their_true_density(truth):
    rng = np.random.default_rng(0)
    domain = Domain(low=0) if truth.support()[0] >= 0 else WHOLE_LINE
    spline = column_spline(truth.rvs(3000, rng), domain)
    unseen = truth.rvs(20_000, rng)
    assert np.mean(truth.logpdf(unseen) - log_density(spline, unseen)) < 0.03


def test_cells_have_the_mass_of_their_rows_and_an_even_density():
    rng = np.random.default_rng(0)
    values = np.round(rng.exponential(40, 2000), 2) * (rng.random(2000) < 0.1)
    spline = column_spline(values, Domain(step=0.01, low=0, points=(0.0,)))
    beyond, with_zeros = cdf(spline, [-0.005, 0.005])
    assert 0 < beyond < 1e-20
    assert with_zeros == pytest.approx(np.mean(values == 0), abs=2e-3)
    assert np.exp(log_density(spline, np.array([-0.002, 0, 0.002]))) == pytest.approx(90, rel=0.25)


def test_a_value_that_is_left_out_gets_next_to_no_mass():
    values = np.random.default_rng(0).poisson(20, 2000).astype(float)
    spline = column_spline(values, Domain(step=1, low=0), left_out=np.array([20.0]))
    at_19, at_20 = np.diff(cdf(spline, [18.5, 19.5, 20.5]))
    assert 0 < at_20 < 1e-5
    assert at_19 == pytest.approx(np.mean(values[values != 20] == 19), rel=0.2)


@pytest.mark.parametrize("seed", range(300))
def test_any_column_gives_an_increasing_spline_that_keeps_its_bounds(seed):
    rng = np.random.default_rng(seed)
    scale = 10.0 ** rng.integers(-9, 10)
    values = rng.standard_t(rng.choice([1, 30]), rng.choice([0, 1, 2, 3, 10, 500])) + rng.choice([0, 5, 1e6])
    values = np.abs(values) * scale * (rng.random(len(values)) < rng.choice([0.1, 1]))
    step = scale * rng.choice([0.01, 1, 100])
    domain = [
        WHOLE_LINE,
        Domain(low=0),
        Domain(low=0, points=(0.0,), point_width=1e-6 * scale),
        Domain(step=step, low=0),
        Domain(step=step, low=0, high=step * 3, points=(0.0,)),
    ][seed % 5]
    values = domain.recorded(values)
    distinct = np.unique(values)
    left_out = distinct[domain.has_cell(distinct)][: rng.integers(4)]
    spline = column_spline(values, domain, left_out)
    x, z = spline.knots[:, :2].T
    assert np.isfinite(spline.knots).all() and (np.diff(x) > 0).all() and (np.diff(z) > 0).all()
    low, high = spline.forward(np.zeros(2, int), np.array(domain.extent))
    assert low < -9.999 and high > 9.999
