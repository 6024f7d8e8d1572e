"""Networks and CNFs, against their joint tables."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pcli
from pcli.networks import planning, tables
from pcli.networks.deferred import network_in

seeds = pytest.mark.parametrize("seed", range(12))


class Markov:
    """A random Markov network as the text of a UAI file, beside the logs of its joint table."""

    def __init__(self, rng, sizes, zeros=0.15, spread=1.0):
        self.sizes = sizes
        self.names = [f"x{at}" for at in range(1, len(sizes) + 1)]
        self.logs = np.zeros(sizes)
        scopes = [rng.permutation(len(sizes))[: rng.integers(4)].tolist() for _ in range(len(sizes) + 1)]
        words = ["MARKOV", len(sizes), *sizes, len(scopes)]
        for scope in scopes:
            words += [len(scope), *scope]
        for scope in scopes:
            shape = [sizes[at] for at in scope]
            entries = np.exp(spread * rng.uniform(-1, 1, shape)) * (rng.random(shape) > zeros * bool(scope))
            words += [entries.size, *entries.ravel().tolist()]
            with np.errstate(divide="ignore"):
                self.logs += np.log(entries[tuple(np.indices(sizes)[at] for at in scope)])
        self.text = " ".join(map(str, words))
        self.table = np.exp(self.logs - (self.logs.max() if spread > 1 else 0))

    def values(self, circuit):
        rows = dict(zip(self.names, np.indices(self.sizes).reshape(len(self.sizes), -1)))
        return pcli.eval(circuit, rows).reshape(self.sizes)


def drawn(seed, count=7, **options):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 4, count).tolist()
    return Markov(rng, sizes, **options), Markov(rng, sizes, zeros=0.03 * (seed % 2))


def marginals_of(table):
    axes = range(table.ndim)
    return np.concatenate([table.sum(tuple(set(axes) - {axis})) for axis in axes]) / table.sum()


@pytest.fixture(params=["as it is", "in matrices, and wide"])
def either_way(request, monkeypatch):
    if request.param != "as it is":
        monkeypatch.setattr(tables, "FEW_CELLS", 0)
        monkeypatch.setattr(planning, "SMALL", 0)


@seeds
def test_a_compiled_network_has_its_values_and_the_properties_that_it_claims(parse, seed, either_way):
    net, _ = drawn(seed)
    circuit = parse(net.text)
    assert pcli.integrate(circuit) == pytest.approx(net.table.sum(), rel=1e-12)
    assert_allclose(net.values(circuit), net.table, rtol=1e-12)
    fresh = pcli.check(circuit)
    assert fresh["deterministic"] and fresh["structured_decomposable"] and fresh["smooth"]
    assert circuit.graph.size[1] <= planning.by_itself(network_in(circuit), "").edges + len(net.sizes) + 1


@seeds
@pytest.mark.parametrize("spread", [1.0, 500.0], ids=["plain", "beyond float64"])
def test_marginals_given_evidence_and_given_rows(parse, seed, spread, either_way):
    net, _ = drawn(seed, spread=spread, zeros=0.04)
    circuit = parse(net.text)
    best = np.unravel_index(net.logs.argmax(), net.sizes)
    observed = np.random.default_rng(seed).random((5, len(net.sizes))) < 0.3
    found = pcli.marginals(circuit, rows=dict(zip(net.names, np.where(observed, best, np.nan).T)))["probability"]
    for flags, of_row in zip(observed, found.reshape(5, -1), strict=True):
        agrees = np.all([np.indices(net.sizes)[at] == best[at] for at in np.flatnonzero(flags)], axis=0)
        expected = marginals_of(net.table * agrees)
        given = {net.names[at]: int(best[at]) for at in np.flatnonzero(flags)}
        assert_allclose(of_row, expected, rtol=1e-9, atol=1e-300)
        assert_allclose(pcli.marginals(circuit, given)["probability"], expected, rtol=1e-9, atol=1e-300)
    assert pcli.integrate(circuit, log=True) == pytest.approx(np.logaddexp.reduce(net.logs.ravel()), rel=1e-12)


def test_a_term_far_below_the_largest_counts_once_that_is_ruled_out(parse):
    tiny = "2 1 1e-200 " * 5
    circuit = parse(f"MARKOV 2 2 2 7 {'1 0 ' * 5} 2 0 1 2 0 1 {tiny} 4 1 0 1 1 4 0 1 1 3")
    assert pcli.integrate(circuit, log=True) == pytest.approx(math.log(4) - 1000 * math.log(10), rel=1e-14)
    assert_allclose(pcli.marginals(circuit)["probability"], [0, 1, 0.25, 0.75])


@seeds
def test_networks_of_different_structure_are_compiled_for_each_other(parse, seed):
    a, b = drawn(seed, zeros=0.05)
    p, q = a.table / a.table.sum(), b.table / b.table.sum()
    with np.errstate(divide="ignore"):
        expected = np.sum(p[p > 0] * np.log(p[p > 0] / q[p > 0]))
    first, second = parse(a.text), parse(b.text)
    for ours, theirs in (
        (first, second),
        (first, pcli.loads(pcli.dumps(second))),
        (pcli.loads(pcli.dumps(first)), second),
    ):
        assert pcli.check(ours, theirs)["compatible"]
        assert pcli.kld(ours, theirs) == pytest.approx(expected, abs=1e-12)
        assert pcli.squared_hellinger(ours, theirs) == pytest.approx(1 - np.sqrt(p * q).sum(), abs=1e-12)
        assert_allclose(a.values(ours * theirs), a.table * b.table, rtol=1e-12)
    assert pcli.kld(first, parse(a.text)) == 0


@seeds
def test_conditions_and_marginals_of_a_network(parse, seed, either_way):
    net, _ = drawn(seed, zeros=0.03)
    circuit = parse(net.text)
    states = np.indices(net.sizes)
    holds = (states[0] == 0) | (states[3] != states[3].max()) & (states[5] == 0)
    formula = f"x1 = 0 or x4 != {net.sizes[3] - 1} and x6 = 0"
    conditional = net.table * holds / (net.table * holds).sum()
    assert pcli.prob(circuit, formula) == pytest.approx((net.table * holds).sum() / net.table.sum())
    assert_allclose(net.values(pcli.condition(circuit, formula)), conditional, rtol=1e-12)
    assert_allclose(pcli.marginals(circuit, formula)["probability"], marginals_of(conditional), rtol=1e-10)
    marginal = pcli.marginalize(pcli.condition(circuit, {"x7": 0}), keep=["x2", "x5", "x7"])
    expected = (net.table * (states[6] == 0)).sum((0, 2, 3, 5), keepdims=True)
    assert_allclose(net.values(marginal), np.broadcast_to(expected / expected.sum(), net.sizes), rtol=1e-12)


@seeds
def test_marginal_map_of_a_network(parse, seed):
    net, _ = drawn(seed, zeros=0.03)
    best = pcli.map(parse(net.text), given="x7 = 0", of=["x5", "x2", "x3"])
    marginal = net.table[..., 0].sum((0, 3, 5))
    assert marginal[tuple(int(best[name][0]) for name in ("x2", "x3", "x5"))] == pytest.approx(marginal.max())


def test_a_small_network_keeps_its_vtree_under_evidence(parse):
    net, _ = drawn(3, count=9, zeros=0)
    circuit = parse(net.text)
    saved = [pcli.loads(pcli.dumps(each)) for each in (circuit, pcli.condition(circuit, "x3 = 0 and x8 = 0"))]
    assert pcli.check(*saved)["compatible"]


def complete_graph(count):
    links = list(itertools.combinations(range(count), 2))
    scopes = " ".join(f"2 {a} {b}" for a, b in links)
    return f"MARKOV {count} {'2 ' * count} {len(links)} {scopes} {'4 2 1 1 2 ' * len(links)}"


def test_evidence_comes_before_the_width(parse):
    circuit = parse(complete_graph(45))
    with pytest.raises(pcli.OverLimit, match="ties 40 or more variables"):
        pcli.marginals(circuit)
    given = {f"x{at}": at % 2 for at in range(1, 43)}
    assert_allclose(pcli.marginals(circuit, given)["probability"][-6:], 0.5)
    assert len(pcli.sample(circuit, 3, given=given)["x45"]) == 3


def test_a_circuit_too_large_is_refused_while_its_tables_still_serve(parse):
    circuit = parse(complete_graph(14))
    with pcli.limits(max_edges=5000):
        with pytest.raises(pcli.OverLimit, match=r"compiling .*c.pc needs .* --max-edges"):
            pcli.info(circuit)
        assert_allclose(pcli.marginals(circuit)["probability"], 0.5)
    with pcli.limits(max_edges=50), pytest.raises(pcli.OverLimit, match=r"tables of .* cells"):
        pcli.integrate(circuit)


@seeds
def test_a_cnf_counts_its_models_and_conditions_any_circuit(parse, seed):
    rng = np.random.default_rng(seed)
    lengths = rng.choice([1, 2, 3, 3, 3, 3, 8, 9], 4 + 2 * seed)
    clauses = [(rng.permutation(9)[:length] + 1) * rng.choice([-1, 1], length) for length in lengths]
    cnf = parse(f"p cnf 10 {len(clauses)}\n" + "".join(" ".join(map(str, clause)) + " 0\n" for clause in clauses))
    net = Markov(rng, [2] * 10, zeros=0)
    states = np.indices(net.sizes)
    holds = np.all([np.any([states[abs(k) - 1] == (k > 0) for k in clause], axis=0) for clause in clauses], axis=0)
    assert pcli.integrate(cnf) == pytest.approx(holds.sum(), rel=1e-13)
    assert_allclose(net.values(cnf), holds)
    for p in parse(net.text), pcli.loads(pcli.dumps(parse(net.text))):
        assert pcli.prob(p, cnf) == pytest.approx((net.table * holds).sum() / net.table.sum())
        if holds.any():
            assert_allclose(net.values(pcli.condition(p, cnf)), net.table * holds / (net.table * holds).sum())
        else:
            with pytest.raises(pcli.NotTractable, match="probability 0"):
                pcli.marginals(p, cnf)


@pytest.mark.parametrize(("text", "models"), [("p cnf 0 0", 1), ("p cnf 3 0", 8), ("p cnf 2 1\n0", 0)])
def test_cnfs_without_variables_clauses_or_literals(parse, text, models):
    assert pcli.integrate(parse(text)) == pytest.approx(models)
    assert pcli.integrate(pcli.loads(pcli.dumps(parse(text)))) == pytest.approx(models)


def test_an_evidence_file_goes_with_a_formula_and_names_its_faults(sample, tmp_path, sh):
    garden = tmp_path / "garden.bif"
    sh.write("e.evid", "2\n4 1\n5 0\n")
    expected = pcli.marginals(garden, "basil = wilting and holes = yes and week != dry")["probability"]
    for model in garden, pcli.loads(pcli.dumps(garden)):
        assert_allclose(pcli.marginals(model, "week != dry", evidence=tmp_path / "e.evid")["probability"], expected)
    assert float(sh("pcli integrate garden.bif --evidence e.evid")) == pytest.approx(
        pcli.prob(garden, "basil = wilting and holes = yes")
    )
    for content, message in (
        ("1\n6 0", "e.evid:2: .* has no variable number 6"),
        ("1 0 3", "week has no state number 3"),
    ):
        sh.write("e.evid", content)
        with pytest.raises(pcli.BadInput, match=message):
            pcli.integrate(garden, evidence=tmp_path / "e.evid")


def test_evidence_finds_numbered_variables_by_name(parse, tmp_path, either_way):
    (tmp_path / "e").write_text("1 2 1")
    marginal = pcli.marginalize(parse("MARKOV 3 2 2 2 1 1 2 2 1 3"), out="x1")
    assert pcli.prob(marginal, "x3 = 1", evidence=tmp_path / "e") == pytest.approx(1)
    with pytest.raises(pcli.BadInput, match="either may be meant"):
        pcli.integrate(pcli.categorical("x3", {"1": 1, "2": 1}), evidence=tmp_path / "e")


def test_a_circuit_may_be_called_evidence(sample):
    assert pcli.query("integral(evidence)", evidence=sample("summer")) == pytest.approx(1)


def test_a_hidden_variable_counts_its_states_when_no_factor_tells_them_apart(parse, either_way):
    marginal = pcli.marginalize(parse("MARKOV 2 3 2 2 1 0 1 1 3 1 1 0 2 1 3"), out="x1")
    assert_allclose(pcli.eval(marginal, {"x2": [0, 1]}), [2, 6])


def test_evidence_means_the_same_in_circuits_that_are_numbered_differently(parse, tmp_path):
    (tmp_path / "e").write_text("1 0 0")
    network = parse("network n {}\nvariable a {type discrete [2] {y, n};}\nprobability (a) {table 0.5, 0.5;}")
    other = pcli.categorical("b", {"y": 1, "n": 3}) * pcli.categorical("a", {"n": 1, "y": 1})
    found = pcli.query("integral(q * p)", q=other, p=network, evidence=tmp_path / "e")
    assert found == pytest.approx(1)
    (tmp_path / "e").write_text("1 1 0")
    with pytest.raises(pcli.BadInput, match="has no variable number 1"):
        pcli.query("integral(q * p)", q=other, p=network, evidence=tmp_path / "e")


def test_a_network_numbers_the_evidence_of_a_divergence_wherever_it_stands(sh, tmp_path):
    (tmp_path / "e").write_text("1 4 1")
    garden = pcli.load(tmp_path / "garden.bif")
    uniform = pcli.multiply(
        *(pcli.categorical(name, dict.fromkeys(states[::-1], 1)) for name, states in garden.variables[::-1])
    )
    expected = pcli.squared_loss(garden, uniform, given="basil = wilting")
    assert pcli.squared_loss(uniform, garden, evidence=tmp_path / "e") == pytest.approx(expected)
    rows = {"basil": ["wilting"]}
    f = pcli.marginalize(garden, out="soil")
    assert pcli.expect_rows(garden, f, rows)[0] == pytest.approx(pcli.expect(garden, f, given="basil = wilting"))
