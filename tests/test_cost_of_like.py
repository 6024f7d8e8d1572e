"""The note that following another model's vtree has cost much likelihood."""

import re

import numpy as np
import pytest
from pytest import approx

import pcli

COLUMNS = 8
STATES = 4
SHUFFLED = [0, 2, 4, 6, 1, 3, 5, 7]


def chain(order, seed, rows=2000):
    """Each column mostly repeats the one before it in the order."""
    rng = np.random.default_rng(seed)
    codes = [rng.integers(STATES, size=rows)]
    for _ in order[1:]:
        codes.append(np.where(rng.random(rows) < 0.7, codes[-1], rng.integers(STATES, size=rows)))
    return {f"v{at}": np.array(list("abcd"))[codes[order.index(at)]] for at in range(COLUMNS)}


def learned_with_cost(caplog, rows, **options):
    caplog.clear()
    with caplog.at_level("INFO", "pcli"):
        model = pcli.learn(rows, **options)
    costs = re.findall(r"--like costs .* scores (\S+) nats per row .* --restructure", caplog.text)
    return model, [float(cost) for cost in costs]


@pytest.mark.parametrize(
    "options",
    [
        {"structure": "chow-liu"},
        {"deterministic": True, "units": 4},
        {"units": 4},
        {"structure": "einsum", "units": 2, "epochs": 3},
    ],
    ids=str,
)
def test_a_vtree_that_does_not_suit_gets_a_note_with_its_cost(caplog, options):
    like = pcli.learn(chain(SHUFFLED, 0), structure="chow-liu")
    rows, unseen = (chain(range(COLUMNS), seed) for seed in (1, 2))
    model, (cost,) = learned_with_cost(caplog, rows, like=like, **options)
    free = pcli.learn(rows, **(options if "deterministic" in options else {"structure": "chow-liu"}))
    gains = pcli.eval(free, unseen, log=True) - pcli.eval(model, unseen, log=True)
    assert cost == approx(gains.mean(), abs=4 * gains.std() / 200**0.5)


@pytest.mark.parametrize("options", [{"structure": "chow-liu"}, {"deterministic": True}, {"units": 2}], ids=str)
def test_a_vtree_that_suits_gets_none(caplog, options):
    like = pcli.learn(chain(range(COLUMNS), 0), **options)
    _, costs = learned_with_cost(caplog, chain(range(COLUMNS), 1), like=like, **options)
    assert not costs
