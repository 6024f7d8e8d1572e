"""The Python library: constructors, operators, conditions in every form, and the checks of arguments."""

import importlib
import inspect
import math
import runpy
import sys

import numpy as np
import pytest
from scipy import stats

import pcli
from conftest import ROOT
from pcli.api import TOPICS

SUMMER = ROOT / "sample_circuits" / "summer.pc"
WINTER = ROOT / "sample_circuits" / "winter.pc"
RAIN = 'light "rain", it\'s'
SKIES = ["sun", RAIN, "fog"]


def sky(state):
    return pcli.indicator("sky", state, SKIES)


@pytest.fixture
def day():
    means = {"sun": 24, RAIN: 12, "fog": 5}
    weights = {"sun": 0.5, RAIN: 0.3, "fog": 0.2}
    return sum(weights[state] * sky(state) * pcli.gaussian("temp", means[state], 4) for state in SKIES)


def test_constructors_are_the_text_formats_leaves(leaf):
    points = {"x": np.linspace(-3, 3, 13)}
    spline = "x=-1,1 y=-2,3 slopes=1,2 lambdas=0.3"
    for circuit, definition in [
        (pcli.gaussian("x", mean=1, std=np.float32(2), within=(0, math.inf)), "gaussian x mean=1 std=2 within=0,inf"),
        (pcli.uniform_density("x", -1, 2), "uniform x low=-1 high=2"),
        (pcli.polynomial("x", np.array([1, -2, 3])), "polynomial x 1 -2 3"),
        (pcli.flow("x", [-1, 1], [-2, 3], [1, 2], [0.3], base="normal"), f"flow x {spline} base=normal"),
        (pcli.flow("x", [0], [0], [2], []), "flow x x=0 y=0 slopes=2"),
    ]:
        assert pcli.eval(circuit, points).tolist() == pcli.eval(leaf(definition), points).tolist()


def test_states_are_spelled_as_a_table_spells_them():
    assert pcli.categorical("n", [0.2, 0.8]).variables == (("n", ("0", "1")),)
    assert pcli.categorical("a #b", {True: 1, 2.0: -2, "c d,": 3}).variables == (("a #b", ("True", "2", "c d,")),)
    assert pcli.integrate(pcli.categorical("n", [pcli.Real(2000.0)])).log == pytest.approx(2000)


@pytest.mark.parametrize(
    "expression",
    ["p + q", "p - q", "p * q", "p / q", "-p", "1 - p", "p + 1", "0 - p", "2 / p", "p / 4", "p * 0", "p - p", "p / p",
     "p ** 0.5", "p ** -1", "(p - q) ** 2", "(p + q) ** 3", "(1 - p) * (q + 2)"],
)  # fmt: skip
def test_operators_mean_what_query_means(expression):
    circuits = {"p": pcli.load(SUMMER), "q": pcli.load(WINTER)}
    rows = pcli.sample(circuits["p"], 20)
    expected = eval(expression, {name: pcli.eval(circuit, rows) for name, circuit in circuits.items()})
    assert pcli.eval(eval(expression, dict(circuits)), rows) == pytest.approx(expected, rel=1e-9, abs=1e-15)
    assert pcli.eval(pcli.query(expression, circuits), rows) == pytest.approx(expected, rel=1e-9, abs=1e-15)


def test_operators_keep_what_queries_need(day):
    p = pcli.gaussian("x", mean=0, std=1)
    q = pcli.gaussian("x", mean=1, std=2)
    assert pcli.integrate(p * pcli.log(p / q)) == pytest.approx(math.log(2) - 0.25, rel=1e-12)
    assert pcli.info((p - q) ** 2)["non_negative"] and pcli.info((p - q) * (p - q))["non_negative"]
    assert pcli.entropy(day) == pytest.approx(stats.entropy([0.5, 0.3, 0.2]) + stats.norm(0, 4).entropy())
    assert pcli.integrate(np.float64(2) * p * np.int8(3) / np.array(4.0)) == pytest.approx(1.5)
    assert pcli.integrate(pcli.Real(2000.0) * p / pcli.Real(-1000.0)).log == pytest.approx(3000)


def test_a_state_that_an_operand_lacks():
    sun = pcli.categorical("sky", {"sun": 0.25})
    rain = pcli.categorical("sky", {"rain": 0.5})
    assert pcli.eval(1 - (sun + rain), {"sky": ["sun", "rain"]}) == pytest.approx([0.75, 0.5])
    assert pcli.integrate(sum([sun, 2 * rain])) == pytest.approx(1.25)
    assert pcli.integrate((1 - sun) * sun + rain) == pytest.approx(0.75 * 0.25 + 0.5)
    for constant_in_sky in (1 - sun, 2 * (sun + 1) ** 2, sun + pcli.gaussian("x")):
        with pytest.raises(pcli.BadInput, match="without the states rain"):
            constant_in_sky * rain


def test_operators_refuse():
    p = pcli.gaussian("x")
    for expression, error in [
        ("p / 0", pcli.NotTractable),
        ("(p + p * p) ** 0.5", pcli.NotTractable),
        ("p * float('nan')", pcli.BadInput),
        ("p ** p", TypeError),
        ("2 ** p", TypeError),
        ("p + 'q'", TypeError),
        ("np.ones(2) * p", TypeError),
    ]:
        with pytest.raises(error):
            eval(expression, {"p": p, "np": np})


def test_text(day):
    assert pcli.dumps(pcli.loads(pcli.dumps(day))) == pcli.dumps(day)
    assert pcli.moment(pcli.loads(pcli.dumps(day)), "temp") == pytest.approx(16.6)
    with pytest.raises(pcli.BadInput, match="the text:2"):
        pcli.loads("circuit 1\nnonsense")


def test_conditions_as_mappings(day):
    densities = [0.5, 0.3, 0.2] * stats.norm.pdf(20, [24, 12, 5], 4)
    assert pcli.prob(day, "sky = sun", given={"temp": np.int64(20)}) == pytest.approx(densities[0] / densities.sum())
    assert pcli.integrate(day, given={"temp": 20, "sky": RAIN}) == pytest.approx(densities[1])
    assert pcli.moment(day, "temp", given={"sky": {RAIN, "fog"}}) == pytest.approx(9.2)
    assert pcli.moment(day, "temp", given={}) == pytest.approx(16.6)
    assert pcli.condition(day, {"temp": 20}).names == ["sky"]
    assert pcli.map(day, given={"temp": 4})["sky"] == "fog"
    with pytest.raises(pcli.NotTractable, match="probability 0"):
        pcli.condition(day, {"sky": []})


@pytest.mark.parametrize(
    ("states", "value"), [(["0", "1"], True), (["false", "true"], np.True_), (["many", "1"], 1.0), (["1", "2.50"], 2.5)]
)
def test_numbers_and_bools_name_states(states, value):
    assert pcli.integrate(pcli.categorical("v", dict(zip(states, [3, 7]))), given={"v": value}) == pytest.approx(7)


def test_conditions_as_circuits(day, tmp_path):
    not_sunny = pcli.categorical("sky", {"fog": 5, "hail": 1, RAIN: -2})  # only its support counts
    pcli.save(not_sunny, tmp_path / "not_sunny.pc")
    assert pcli.moment(day, "temp", given=tmp_path / "not_sunny.pc") == pytest.approx(9.2)
    assert pcli.integrate(day, given=not_sunny) == pytest.approx(0.5)
    assert pcli.entropy(day, given=not_sunny) == pytest.approx(pcli.entropy(day, given="sky != sun"))
    assert set(pcli.sample(day, 200, given=not_sunny)["sky"]) == {RAIN, "fog"}
    assert pcli.impute(day, {"sky": [None], "temp": [24]}, given=not_sunny)["sky"] == RAIN
    predicted = pcli.predict(day, {"temp": [8.5]}, "sky", given=not_sunny)
    assert predicted == {"sun": 0, RAIN: pytest.approx(0.6), "fog": pytest.approx(0.4)}
    assert pcli.query("integral(p)", p=day, given=not_sunny) == pytest.approx(1)
    with pytest.raises(pcli.BadInput, match="depends on wind"):
        pcli.condition(day, pcli.gaussian("wind"))
    with pytest.raises(pcli.NotTractable, match="deterministic"):
        pcli.condition(day, pcli.gaussian("temp") + pcli.gaussian("temp", 1))


def test_a_command_takes_a_circuit_as_its_condition(sh):
    pcli.save(pcli.polynomial("temp", [1], within=(20, math.inf)), sh.folder / "warm.pc")
    for command in ("entropy summer.pc", "integrate summer.pc", "moment summer.pc temp", "map summer.pc"):
        assert sh(f"pcli {command} --given @warm.pc") == sh(f"pcli {command} --given 'temp >= 20'")
    assert float(sh("pcli condition summer.pc --given @<(cat warm.pc) | pcli prob 'temp < 20'")) == 0
    assert "cold.pc" in sh.refusal("pcli entropy summer.pc --given @cold.pc", 1)
    assert float(sh("pcli rename summer.pc sky=@sky | pcli integrate --given @sky=sun")) == pytest.approx(0.7)


def test_paths_and_single_names(tmp_path):
    assert pcli.kld(SUMMER, str(WINTER)) == pytest.approx(4.411309077946757)
    assert pcli.matrix("kld", [SUMMER, WINTER])[0][1] == pcli.kld(SUMMER, WINTER)
    assert pcli.query("integral(p + q)", {"p": SUMMER}, q=WINTER) == pytest.approx(2)
    assert pcli.marginalize(SUMMER, keep="temp").names == ["temp"]
    assert pcli.check(SUMMER, on="sky")["marginal_deterministic"]
    dice = SUMMER.with_name("dice.pc")
    assert pcli.mutual_information(dice, "first", "second") == pcli.mutual_information(dice, ["first"], ["second"])
    days = pcli.sample(SUMMER, 100)
    assert pcli.learn(days, like=SUMMER, deterministic=True).variables == pcli.load(SUMMER).variables
    assert pcli.learn(days, ignore="sky", real="temp", epochs=0).names == ["temp"]
    pcli.save(SUMMER, tmp_path / "summer.h5")
    gaps = {"sky": ["no"], "temp": ["no"]}
    assert pcli.eval(tmp_path / "summer.h5", gaps, table=pcli.TableOptions(missing="no")) == pytest.approx(1, rel=1e-15)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        ("kld(p, 3)", TypeError, "q must be a circuit"),
        ("kld(p, p, bits='no')", TypeError, "bits"),
        ("kld(p, p, estimate=2.5)", ValueError, "estimate"),
        ("kld(p, p, given=3)", TypeError, "given"),
        ("kld(p, p, given={'tem': 3})", ValueError, "given: there is no variable 'tem'. Did you mean temp"),
        ("kld(p, p, given={'sky': 'son'})", ValueError, "given: sky has no state 'son'. Did you mean sun"),
        ("kld(p, p, given={'temp': (1, 2)})", ValueError, "given: temp is real"),
        ("power(p, '2')", TypeError, "alpha"),
        ("sum(p, p, weights=1)", TypeError, "weights"),
        ("marginalize(p, keep=[0])", TypeError, "keep"),
        ("rename(p, 'temp=x')", TypeError, "names"),
        ("sample(p, -1)", ValueError, "n must"),
        ("eval(p, None)", TypeError, "data"),
        ("eval(p, {}, table={})", TypeError, "table"),
        ("impute(p, {}, method='mode')", ValueError, "method"),
        ("save('p.h5', p)", TypeError, "path"),
        ("learn({'x': [1, 2]}, like=3)", TypeError, "like"),
        ("learn({'x': [1, 2]}, epochs='3')", TypeError, "epochs"),
        ("learn({'x': [1, 2]}, structure=3)", ValueError, "structure"),
        ("compare({'x': [1, 2]}, None)", TypeError, "b must"),
        ("gaussian('x', std=0)", ValueError, "^the gaussian leaf on x: std must be positive"),
        ("gaussian('x', mean=float('nan'))", ValueError, "mean"),
        ("gaussian('x', within=(2, 1))", ValueError, "within"),
        ("categorical('x', {1: 1, '1': 2})", ValueError, "a state twice"),
        ("categorical('x', {})", ValueError, "values"),
        ("indicator('x', 'c', ['a', 'b'])", ValueError, "state must be among"),
        ("flow('x', [0, 1], [0, 1], [1], [0.5])", ValueError, "slopes"),
    ],
)
def test_a_wrong_argument_is_named(call, error, words):
    with pytest.raises(pcli.BadInput, match=words) as raised:
        eval(f"pcli.{call}", {"pcli": pcli, "p": pcli.load(SUMMER)})
    assert isinstance(raised.value, error)


def test_every_public_name_is_documented_and_typed():
    for module, names in TOPICS.items():
        assert sorted(names.split()) == sorted(importlib.import_module(module).__all__)
    for name in set(pcli.__all__) - {"__version__"}:
        value = getattr(pcli, name)
        assert value.__doc__ and not value.__doc__.startswith(f"{name}("), name
        for parameter in inspect.signature(value).parameters.values() if inspect.isfunction(value) else ():
            assert parameter.annotation is not parameter.empty, name
            assert parameter.kind is not parameter.VAR_KEYWORD or name in ("query", "explain"), name


def test_the_reference_is_up_to_date():
    reference = runpy.run_path(str(ROOT / "docs" / "reference.py"))
    assert reference["PAGE"].read_text(encoding="utf-8") == reference["page"](), "run: python docs/reference.py"


def test_a_plain_query_loads_nothing_for_samples_conditions_or_tables(sh):
    loaded = sh(f"{sys.executable} -X importtime -m pcli kld summer.pc winter.pc 2>&1").split()
    assert "pcli.queries.measure" in loaded
    unneeded = {"numba", "numpy.random", "pcli.queries.sampling", "pcli.logic.formulas", "pcli_formats.tables.opening"}
    assert not unneeded & set(loaded)


def test_names_load_only_their_topic(sh):
    sh.write(
        "lazy.py",
        "import sys, pcli\n"
        "assert 'numpy' not in sys.modules\n"
        "pcli.kld, pcli.multiply, pcli.info\n"
        "import pcli.cli.queries, pcli.cli.operations, pcli.cli.inspection\n"
        "print(sorted(m for m in sys.modules if m.startswith(('pcli.learning', 'scipy', 'matplotlib'))))\n",
    )
    assert sh(f"{sys.executable} lazy.py") == "[]\n"
