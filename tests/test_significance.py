"""The verdict of `compare`: what it must find, and what it must not."""

import numpy as np
import pytest

import pcli
from pcli.analysis.significance import column_p_values


def table(seed, columns=8, rows=300, shared=0.0, gaps=0.0):
    """Standard normal columns, with the correlation `shared`."""
    rng = np.random.default_rng(seed)
    cells = shared**0.5 * rng.normal(size=(rows, 1)) + (1 - shared) ** 0.5 * rng.normal(size=(rows, columns))
    return np.where(rng.random(cells.shape) < gaps, np.nan, cells)


def test_a_shift_in_one_column_is_found_and_named():
    result = pcli.compare(table(0), table(1) + 0.6 * (np.arange(8) == 2))
    assert result["differs"]
    assert [column["name"] for column in result["columns"] if column["differs"]] == ["x3"]


@pytest.mark.parametrize("empty", [False, True])
def test_a_new_dependence_is_found_though_no_gaps_coincide(empty):
    a, b = (table(seed, 6 if empty else 25, 400, shared, 0 if empty else 0.25) for seed, shared in ((0, 0), (1, 0.9)))
    if empty:
        b[:, 0] = np.nan
    result = pcli.compare(a, b)
    assert result["differs"] and not any(column["differs"] for column in result["columns"])


def test_gaps_alone_are_no_difference():
    assert not pcli.compare(table(0, 6, shared=0.9), table(1, 6, shared=0.9, gaps=0.4))["differs"]


def test_the_columns_keep_to_their_share_of_the_level():
    variables = (pcli.Variable("x"), pcli.Variable("k", ("0", "1", "2")))

    def rows(rng, count):
        return np.c_[rng.normal(size=count).round(1), rng.integers(3, size=count)]

    values = [
        column_p_values(variables, rows(r, 80), rows(r, 50)).min() for r in map(np.random.default_rng, range(400))
    ]
    assert 0 < np.mean(np.array(values) <= 0.4) <= 0.2
