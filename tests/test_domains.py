"""Each recorded value stands for one cell, and the cells tile the line."""

import pickle

import numpy as np
import pytest

from pcli import Variable
from pcli.leaves.domains import WHOLE_LINE, Domain


@pytest.mark.parametrize("step", [1, 0.1, 0.01, 0.25, 100, 1e-9])
def test_a_cell_holds_exactly_what_is_recorded_as_its_value(step):
    domain = Domain(step)
    values = np.array([float(f"{k * step:.12g}") for k in range(-2000, 2000)])
    starts, stops = domain.cells(values)
    assert (starts[1:] == stops[:-1]).all() and (starts < values).all() and (values < stops).all()
    for inside in (starts, values, np.nextafter(stops, -np.inf)):
        assert (domain.recorded(inside) == values).all()
    assert not domain.has_cell(values + step / 3).any()


def test_points_and_bounds_without_a_step():
    domain = Domain(low=0, points=(0.0, 2.5), point_width=0.01)
    x = np.array([-3, -0.004, 0.004, 0.006, 2.501, np.nan])
    np.testing.assert_array_equal(domain.recorded(x), [0, 0, 0, 0.006, 2.5, np.nan])
    assert domain.extent == (-0.005, np.inf)
    assert Domain(low=0, high=1).extent == (0, np.nextafter(1, 2))
    assert Domain(1, 0, 100).extent == (-0.5, 100.5)


def test_two_domains_keep_what_they_agree_on():
    assert Domain(1, 0, 9, (0.0, 5.0)) & Domain(1, 0, 20, (0.0,)) == Domain(1, 0, 20, (0.0,))
    assert Domain(1, 0, 9, (0.0,)) & Domain(2, 0, 9, (0.0,)) == Domain(None, 0, 9)
    assert Domain(1, 0, 9, (0.0,), dates="%Y-%m-%d") & WHOLE_LINE == WHOLE_LINE


def test_a_variable_with_a_domain_is_still_a_pair():
    variable = Variable("n", domain=Domain(1))
    assert variable == ("n", ()) and variable != Variable("n") and variable.kind == "real"
    assert pickle.loads(pickle.dumps(variable)) == variable
    assert variable._replace(name="m").domain == Domain(1)
