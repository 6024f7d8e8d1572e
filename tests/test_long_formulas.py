"""Formulas with thousands of intervals or states, against counting."""

import numpy as np
import pytest

import pcli

N = 2000


def halves(name, count=N):
    return " or ".join(f"({name} > {i} and {name} < {i}.5)" for i in range(count))


@pytest.fixture
def square():
    return pcli.uniform_density("x", low=0, high=N) * pcli.uniform_density("y", low=0, high=N)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (halves("x"), 1 / 2),
        (f"not ({halves('x')}) and y < 500", 1 / 8),
        (f"({halves('x')}) and ({halves('y')})", 1 / 4),
        (" or ".join(f"(x > {i} and x < {i}.5 and y < {i + 1})" for i in range(N)), (N + 1) / N / 4),
    ],
    ids=["or", "not", "and", "staircase"],
)
def test_many_intervals(square, formula, expected):
    assert pcli.prob(square, formula) == pytest.approx(expected)


def test_a_conditional_on_many_intervals_is_small_and_deterministic(square):
    conditional = pcli.condition(square, f"({halves('x', 200)}) and ({halves('y', 200)})")
    assert pcli.info(conditional)["edges"] < 1000
    assert pcli.check(conditional)["deterministic"]
    assert pcli.entropy(conditional) == pytest.approx(np.log(100 * 100))


def test_many_recorded_values():
    p = pcli.loads(f"circuit 2\nvar n real step=1\nu = uniform n low=-0.5 high={4 * N - 0.5}")
    assert pcli.prob(p, " or ".join(f"n = {4 * i}" for i in range(N))) == pytest.approx(1 / 4)


def test_many_states():
    p = pcli.categorical("c", {f"s{i}": i for i in range(2 * N)})
    even = " or ".join(f"c = s{2 * i}" for i in range(N))
    assert pcli.prob(p, f"not ({even})") == pytest.approx(N / (2 * N - 1))


@pytest.mark.parametrize("seed", range(20))
def test_random_formulas_against_a_grid(seed):
    rng = np.random.default_rng(seed)
    middles = dict(zip("xyz", np.indices((60, 60, 60)) + 0.5))

    def drawn(depth):
        if not depth:
            name = rng.choice(list(middles))
            starts = rng.integers(60, size=rng.choice([1, 30]))
            text = " or ".join(f"{name} >= {start} and {name} < {start + 1}" for start in starts)
            return text, np.isin(middles[name] - 0.5, starts)
        texts, tables = zip(*(drawn(rng.integers(depth)) for _ in range(3)))
        word = rng.choice(["and", "or"])
        text = f" {word} ".join(f"({text})" for text in texts)
        table = np.all(tables, axis=0) if word == "and" else np.any(tables, axis=0)
        return (f"not ({text})", ~table) if rng.random() < 0.5 else (text, table)

    formula, table = drawn(3)
    cube = pcli.multiply(*(pcli.uniform_density(name, low=0, high=60) for name in middles))
    assert pcli.prob(cube, formula) == pytest.approx(table.mean())
