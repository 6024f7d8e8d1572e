"""The contract of `pcli.leaves.family.Family`. A new family passes it by adding its examples to family_examples.py."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from family_examples import EXAMPLES
from pcli.arrays.signed import Signed
from pcli.leaves.family import Block, Visits
from pcli.leaves.leaves import FAMILIES

CHANCE = 1e-6  # with which a correct sampler fails one comparison


@pytest.fixture(
    params=[family for family in FAMILIES if family in EXAMPLES], ids=lambda family: family.__name__, scope="module"
)
def example(request):
    return EXAMPLES[request.param]()


def read(leaves, x):
    """The (leaves, points) values through the family's reader, which must fill its own units and no others."""
    columns = np.array([np.zeros(len(x)), x])
    gaps = np.isnan(columns)
    columns[gaps] = 0
    units = 2 * np.arange(len(leaves)) + 1
    values = Signed.exp(np.full((2 * len(leaves), len(x)), np.nan))
    leaves.reader(units).read(Block(columns, gaps if gaps.any() else None), values.log, values.negative)
    assert np.isnan(np.delete(values.log, units, axis=0)).all()
    return values[units].values()


def assert_is(leaves, example, expected):
    assert_allclose(read(leaves, example.points), expected, rtol=1e-9, atol=1e-300)


def on_support(function, values):
    result = np.zeros_like(values)
    result[values != 0] = function(values[values != 0])
    return result


def test_the_reader_gives_the_values(example):
    assert_is(example.leaves, example, example.expected())
    assert example.leaves.reader(np.arange(len(example.leaves))).signed == example.signed
    unsigned = example.unsigned().leaves
    assert not unsigned.reader(np.arange(len(unsigned))).signed


def test_a_gap_reads_as_the_integral(example):
    x = example.points[:3].copy()
    expected = example.expected(x)
    x[1] = np.nan
    expected[:, 1] = example.totals()
    assert_allclose(read(example.leaves, x), expected, rtol=1e-9)


def test_ones_are_the_unit_of_products(example):
    leaves = example.leaves
    ones = type(leaves).ones(leaves.variable, example.variables)
    assert_is(ones, example, np.ones_like(example.expected()))
    assert_is(leaves * ones, example, example.expected())


def test_join_take_and_compact_keep_the_functions(example):
    leaves = example.leaves
    joined = type(leaves).join([leaves, leaves.take(np.zeros(0, np.int64)), leaves**2])
    expected = np.r_[example.expected(), example.expected() ** 2]
    chosen = np.array([len(joined) - 1, 1, 1, 0])
    assert_is(joined, example, expected)
    assert_is(joined.take(chosen), example, expected[chosen])
    assert_is(joined.take(chosen).compact(), example, expected[chosen])


def test_moved_leaves_read_their_new_variable(example):
    old = example.variables
    swapped = example.leaves.moved(np.array([1, 0]), old, old[::-1])
    assert_array_equal(swapped.scopes(), np.zeros((len(swapped), 1)))
    assert_is(swapped.moved(np.array([1, 0]), old[::-1], old), example, example.expected())


def test_products_are_pointwise_for_every_pair(example):
    first, second = np.indices((len(example.leaves),) * 2).reshape(2, -1)
    product = example.leaves.take(first) * example.leaves.take(second)
    assert_is(product, example, example.expected()[first] * example.expected()[second])


@pytest.mark.parametrize("alpha", [-1, 0, 0.5, 1, 2, 3])
def test_powers_are_taken_on_the_support(example, alpha):
    sign = np.sign(example.expected()) if alpha % 2 == 1 else 1
    expected = sign * on_support(lambda values: np.abs(values) ** alpha, example.expected())
    assert_is(example.leaves**alpha, example, expected)


def test_logarithms_are_of_the_magnitude_on_the_support(example):
    expected = on_support(lambda values: np.log(np.abs(values)), example.expected())
    assert_allclose(read(example.leaves.log(), example.points), expected, rtol=1e-9, atol=1e-14)


def test_scaled(example):
    logs = np.linspace(-3, 2, len(example.leaves))
    assert_is(example.leaves.scaled(logs), example, example.expected() * np.exp(logs)[:, None])
    assert not example.leaves.scaled(np.full(len(logs), -np.inf)).nonzero().any()


def test_integrals(example):
    assert_allclose(example.leaves.integrals().values(), example.totals(), rtol=1e-9)


def test_integrals_of_derived_leaves(example):
    """∫ f²·log f passes through all three operations."""
    example = example.unsigned()
    leaves = example.leaves
    expected = [example.total(lambda x, f=f: f(x) ** 2 * np.log(np.maximum(f(x), 1e-300))) for f in example.functions]
    assert_allclose((leaves**2 * leaves.log()).integrals().values(), expected, rtol=1e-8, atol=1e-14)


def test_normalized_leaves_are_divided_by_their_integrals(example):
    totals = example.totals()
    assert_is(example.leaves.normalized(), example, example.expected() * on_support(np.reciprocal, totals)[:, None])


def test_signs(example):
    positive, negative = example.leaves.signs()
    assert_array_equal(positive, (example.expected() > 0).any(axis=1))
    assert_array_equal(negative, (example.expected() < 0).any(axis=1))
    assert_array_equal(example.leaves.nonzero(), positive | negative)


def test_the_support_is_where_leaves_are_not_zero(example):
    support = example.leaves.support()
    covered = np.zeros(example.expected().shape, bool)
    for leaf, low, high in zip(support.leaf, support.low, support.high):
        covered[leaf] |= (low <= example.points) & (example.points < high)
    assert_array_equal(covered, example.expected() != 0)
    assert_array_equal(support.leaf, np.sort(support.leaf))
    assert_array_equal(support.variable, example.leaves.variable[support.leaf])


def test_inner_points_are_in_the_support(example):
    values = np.diag(example.expected(example.leaves.inner_points()))
    assert_array_equal(values != 0, example.leaves.nonzero())


def test_bounds_hold_where_there_are_any(example):
    bounds = np.exp(example.leaves.log_bounds())
    known = ~np.isnan(bounds)
    assert known.any()
    assert (np.abs(example.expected()).max(axis=1) <= bounds * (1 + 1e-12))[known].all()


def test_no_point_is_higher_than_the_mode(example):
    modes, logs = example.leaves.modes()
    assert_allclose(np.exp(logs), np.abs(np.diag(example.expected(modes))), rtol=1e-9)
    assert (np.abs(example.expected()).max(axis=1) <= np.exp(logs) * (1 + 1e-12)).all()


def test_draws_follow_the_distribution(example):
    example = example.unsigned()
    count = 4000
    alive = np.flatnonzero(example.leaves.nonzero())
    chosen = np.tile(alive, count)
    draws = example.leaves.draw(chosen, np.random.default_rng(0))
    tolerance = np.sqrt(np.log(2 / CHANCE) / (2 * count))  # Dvoretzky, Kiefer and Wolfowitz
    for leaf in alive:
        own = draws[chosen == leaf]
        function = example.functions[leaf]
        mass = example.total(function)
        assert (function(own) > 0).all()
        for below in (-1, 0.5, 1, 2, 3):
            assert (own < below).mean() == pytest.approx(example.total(function, below) / mass, abs=tolerance)


def test_only_gaps_are_filled(example):
    rows = np.array([[np.nan, np.nan], [np.nan, 2.0]])
    visits = Visits(row=np.array([0, 1]), leaf=np.array([1, 1]))
    modes, logs = example.leaves.modes()

    maximized = rows.copy()
    example.leaves.maximize_gaps(maximized, visits)
    assert_array_equal(maximized, [[np.nan, modes[1]], [np.nan, 2]])

    sampled = rows.copy()
    example.leaves.sample_gaps(sampled, visits, np.random.default_rng(0))
    assert example.functions[1](sampled[:1, 1]) > 0
    assert_array_equal(sampled, [[np.nan, sampled[0, 1]], [np.nan, 2]])

    maxima = example.leaves.log_maxima(rows, np.full((len(logs), 2), 7.0))
    assert_array_equal(maxima, np.c_[logs, np.full(len(logs), 7)])


def test_arrays_make_the_round_trip(example):
    family = type(example.leaves)
    leaves = family.join([example.leaves, example.leaves**2 * example.leaves.log()])
    arrays = leaves.to_arrays()
    again = family.from_arrays(leaves.variable, example.variables, arrays)
    assert_array_equal(read(again, example.points), read(leaves, example.points))
    for name, array in again.to_arrays().items():
        assert_array_equal(array, arrays[name], strict=True)


def test_every_leaf_has_a_name_and_a_description(example):
    assert all(isinstance(name, str) and name for name in example.leaves.names())
    for leaf in range(len(example.leaves)):
        assert example.leaves.describe(leaf, example.variables)[0].startswith("x")


def test_an_empty_batch_can_do_everything(example):
    nothing = np.zeros(0, np.int64)
    family = type(example.leaves)
    for empty in (family.ones(nothing, example.variables), example.leaves.take(nothing)):
        result = (family.join([empty, empty]) ** 2 * empty.log()).scaled(np.zeros(0)).normalized().compact()
        answers = [result, result.integrals(), result.nonzero(), result.inner_points(), result.log_bounds()]
        answers += [*result.signs(), *result.support(), *result.modes(), result.names()]
        answers.append(result.draw(nothing, np.random.default_rng(0)))
        assert all(len(answer) == 0 for answer in answers)
