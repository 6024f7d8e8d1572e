"""Marginal MAP and its bounds, against enumeration."""

import itertools
import logging
import os
import pty
import re
import subprocess

import numpy as np
import pytest

import pcli
from oracle import SHAPE, SIZES, axes, pair
from pcli.circuit.rewrite import lowered
from pcli.inference import listing
from pcli.inference.bounds import Bounds
from pcli.queries.search import Search

A, B, C, D, E = np.indices(SHAPE)
KINDS = [{}, {"deterministic": False}, {"structured": False, "holes": True}, {"dense": "tucker"}, {"dense": "cp"}]


def marginal(table, kept):
    """With the kept axes in the order given."""
    return np.einsum(table, range(table.ndim), kept)


def chain(seed, count, hidden):
    """Dense layers along a chain of ternary variables, or of hidden ones above them; and the table of its values."""
    rng = np.random.default_rng(seed)
    lines = ["circuit 1", *(f"var v{at} categorical 0 1 2" for at in range(count)), "var end categorical 0"]
    lines.append("end = indicator end 0")
    below = "end,end,end"
    table = np.ones(3)
    for at in range(count):
        leaves = rng.random((3, 3)) ** 3 if hidden else np.eye(3)
        weights = rng.random((3, 3)) * ((rng.random((3, 3)) < 0.7) | np.eye(3, dtype=bool))
        lines += [f"l{at}_{k} = categorical v{at} " + " ".join(map(str, leaves[k])) for k in range(3)]
        own = ",".join(f"l{at}_{k}" for k in range(3))
        lines.append(f"d{at} = dense left={own} right={below} weights=3x3:{','.join(map(str, weights.ravel()))}")
        below = ",".join(f"d{at}[{k}]" for k in range(3))
        table = np.einsum("oi,is,...i->...so", weights, leaves, table)
    return "\n".join([*lines, f"out = sum 1*d{count - 1}[0]"]), table[..., 0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_marginal_map_matches_enumeration(parse, seed, kind):
    p, _ = pair(seed, kind, arity=2)
    circuit = parse(p.text)
    rng = np.random.default_rng(seed)
    for count, (given, holds) in itertools.product(
        (1, 3, 5), [(None, True), ("b != s1 and e = s0", (B != 1) & (E == 0))]
    ):
        asked = rng.permutation(list(SIZES))[:count].tolist()
        table = marginal(p.table * holds, axes(asked))
        if table.any():
            found = pcli.map(circuit, given, of=asked)
            assert list(found) == asked
            assert table[tuple(int(found[name][0][1]) for name in asked)] == pytest.approx(table.max(), rel=1e-9)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("form", [lambda circuit: circuit, lowered])
def test_the_search_keeps_its_bound_and_ends_at_the_maximum(parse, seed, hidden, form):
    text, table = chain(seed, 11, hidden)
    kept = np.sort(np.random.default_rng(seed).permutation(11)[:7]).tolist()
    circuit = pcli.marginalize(form(parse(text)), keep=[f"v{at}" for at in kept])
    table = marginal(table, kept)
    worst = np.unravel_index(np.where(table > 0, table, np.inf).argmin(), table.shape)
    search = Search(circuit, np.array(worst))
    while not search.is_done:
        search.step()
        assert search.log_bound >= np.log(table.max()) - 1e-9
        assert search.log_best == pytest.approx(np.log(table[tuple(search.best)]))
    assert table[tuple(search.best)] == pytest.approx(table.max(), rel=1e-9)


@pytest.mark.parametrize("form", [lambda circuit: circuit, lowered])
def test_bounds_hold_on_every_set_and_are_tight_where_sums_decide(parse, form):
    text, table = chain(0, 6, hidden=False)
    allowed = np.random.default_rng(0).random((6, 3, 50)) < 0.7
    for kept, is_tight in (([3, 4, 5], True), ([0, 2, 4], False)):
        bounds = Bounds(pcli.marginalize(form(parse(text)), keep=[f"v{at}" for at in kept]))
        found = np.exp(bounds.logs(allowed[kept].reshape(9, -1))[-1])
        maxima = np.einsum("abc,an,bn,cn->nabc", marginal(table, kept), *allowed[kept]).max(axis=(1, 2, 3))
        assert (found >= maxima * (1 - 1e-12)).all()
        assert np.allclose(found, maxima) == is_tight


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("floats", [400, 10**6])
def test_listing_finds_the_maximum_in_blocks_of_any_size(parse, monkeypatch, seed, kind, floats):
    monkeypatch.setattr(listing, "MOST_FLOATS", floats)
    p, _ = pair(seed, kind, arity=2)
    for asked in ("b", "da", "ebdc"):
        circuit = pcli.marginalize(parse(p.text), keep=list(asked))
        states = listing.Listing(circuit).likeliest()
        best = tuple(int(variable.states[state][1]) for variable, state in zip(circuit.variables, states))
        table = marginal(p.table, axes(circuit.names))
        assert table[best] == pytest.approx(table.max(), rel=1e-9)


def test_a_limit_gives_the_best_so_far_and_the_bound(parse, caplog):
    text, table = chain(0, 11, hidden=True)
    circuit = parse(text)
    asked = [f"v{at}" for at in range(11)]
    table = table / table.sum()
    with pytest.raises(pcli.OverLimit, match="--max-work") as refusal:
        pcli.map(circuit, of=asked, max_work=1)
    best, bound = map(
        float, re.search(r"probability (\S+), and the bound on any other is (\S+):", str(refusal.value)).groups()
    )
    states = re.findall(r"v\d+ = (\d)", str(refusal.value))
    assert best == pytest.approx(table[tuple(map(int, states))], rel=1e-6)
    assert best <= table.max() * (1 + 1e-6) < bound <= 1
    with caplog.at_level(logging.INFO, "pcli"):
        found = pcli.map(circuit, of=asked, approximate=True, max_work=1)
    assert [column[0] for column in found.values()] == states and "the bound" in caplog.text
    with pcli.limits(max_memory=50_000), pytest.raises(pcli.OverLimit, match=r"--max-memory.*best assignment so far"):
        pcli.map(circuit, of=asked)


def test_ties_are_not_all_visited():
    coins = [pcli.multiply(*(pcli.categorical(f"c{at}", {"h": 1, "t": 1}) for at in range(60))) for _ in range(2)]
    found = pcli.map(coins[0] + 2 * coins[1], of=coins[0].names[:50], max_work=10**6)
    assert len(found) == 50


def test_what_may_be_asked(sample):
    summer = sample("summer")
    assert pcli.map(summer, {"temp": 16}, of="sky")["sky"] == ["light rain"]
    assert pcli.map(summer, {"sky": "light rain"}, of="sky", as_frame=True)["sky"][0] == "light rain"
    for asked, complaint in (
        ("temp", "temp is real"),
        ("skye", "Did you mean sky"),
        ([], "at least one"),
        (["sky"] * 2, "twice"),
    ):
        with pytest.raises(pcli.BadInput, match=complaint):
            pcli.map(summer, of=asked)


def test_the_command_at_a_limit_and_on_a_terminal(sh):
    sh.write("chain.pc", chain(0, 11, hidden=True)[0])
    line = "pcli map chain.pc --of " + ",".join(f"v{at}" for at in reversed(range(11)))
    assert "best assignment so far" in sh.refusal(line + " --max-work 1", 4)
    ours, theirs = pty.openpty()
    environment = sh.env | {"TERM": "xterm"}
    done = subprocess.run(
        line.split(), cwd=sh.folder, env=environment, stdout=subprocess.PIPE, stderr=theirs, check=True
    )
    assert done.stdout.startswith(b"v10,v9,")
    assert b"best probability" in os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
