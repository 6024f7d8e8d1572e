"""Mutated inputs give a result or one of pcli's own errors. FUZZ_ROUNDS=20000 makes a longer run."""

import os
import random
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import pcli
from pcli.leaves.variables import Variable
from pcli.logic import formulas
from pcli_formats import circuits
from pcli_formats.errors import FormatError
from pcli_formats.foreign import vtree
from pcli_formats.networks import evidence
from test_circuit_files import PSDD
from test_network_files import BIF, CNF, OPTIONS, UAI
from test_other_formats import REGRESSION
from test_training import MIXED

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "250"))
PIECES = [
    *"\"'#=*,;:()|^-+. \t\n\r\0\\é",
    "",
    "0",
    "-1",
    "1e999",
    "1e-999",
    "nan",
    "inf",
    "9" * 30,
    "99999999",
    "exp(",
    "log(",
    "²",
    "not",
]
TREE = '{"left_children":[1,-1,-1],"right_children":[2,-1,-1],"split_indices":[0,0,0],"split_conditions":[0.5,1,2],"tree_param":{}}'
CIRCUITS = {
    "pc": MIXED,
    "derived": "circuit 1\nvar x real\nf = polynomial x 1 2\ng = gaussian x mean=0 std=1\n"
    "u = derived x -2*f^3*g^0.5*log(3*|f|*g) within=0,1",
    "psdd": PSDD.format(-1),
    "jpc": "jpc 7\nL 0 0 -1\nI 1 0 2 2\nC 2 0 2 -1 -1\nB 3 0 3 2 -1\nS 4 0 2 1 -1 2 -1\nP 5 0 3 0 4 3",
    "sdd": "sdd 5\nL 0 0 1\nL 1 0 -1\nL 2 2 2\nF 3\nT 5\nD 4 1 2 0 2 1 5",
    "circuit": REGRESSION,
    "uai": "MARKOV\n2\n2 3\n2\n1 0\n2 0 1\n2\n0.5 1\n6\n1 2 3 4 5 0",
    "json": '{"learner":{"objective":{"name":"reg:gamma"},"learner_model_param":{"num_feature":"1","num_class":"0","base_score":"[5E-1]"},'
    f'"gradient_booster":{{"name":"gbtree","model":{{"tree_info":[0],"trees":[{TREE}]}}}}}}}}',
}


def mutations(text):
    rng = random.Random(text)
    for _ in range(ROUNDS):
        parts = re.findall(r"[\w.]+|.", text, re.DOTALL)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(parts))
            parts[at] = rng.choice([rng.choice(PIECES), rng.choice(parts), parts[at] + rng.choice(PIECES)])
        yield "".join(parts)


def survivors(text, use, refusal=pcli.PcliError):
    """The text itself must work. Of its mutations, those that work are counted; any other exception fails the test."""
    use(text)
    count = 0
    for mutated in mutations(text):
        with suppress(refusal):
            try:
                assert "nan" not in repr(use(mutated))
            except Exception as error:
                error.add_note(repr(mutated))
                raise
            count += 1
    return count


@pytest.mark.parametrize("kind", CIRCUITS)
def test_circuit_readers(parse, kind):
    assert survivors(CIRCUITS[kind], lambda text: pcli.info(parse(text, select=0))["mass"]) < ROUNDS


@pytest.mark.parametrize("text", [BIF, CNF, UAI], ids=["bif", "cnf", "uai"])
def test_network_readers(text):
    def use(text):
        variables, tables, clauses = circuits.parse(text.encode(), "n", OPTIONS)
        for scope, logs in tables:
            assert logs.shape == tuple(len(variables[at].states) for at in scope)
            assert np.all(logs < np.inf)
        assert all(0 < abs(literal) <= len(variables) for clause in clauses for literal in clause)

    assert survivors(text, use, FormatError) < ROUNDS


def test_the_evidence_reader(tmp_path):
    def use(text):
        (tmp_path / "e").write_text(text, encoding="utf-8")
        assert all(min(variable, state) >= 0 for variable, state, _ in evidence.read(tmp_path / "e", OPTIONS))

    assert survivors("1\n3 0 1\n4 0 2 2\n", use, FormatError) < ROUNDS


def test_the_vtree_reader():
    def use(text):
        tree = vtree.read(text, "v")
        assert sorted(child for join in tree.joins for child in join) == list(range(2 * len(tree.names) - 2))

    text = vtree.write(vtree.VtreeRecord(["a b", "x1", "é"], [(2, 0), (1, 3)])).decode()
    assert survivors(text, use, FormatError) < ROUNDS


def test_counts_and_linear_comparisons():
    variables = (Variable("t"), Variable("a-b"), Variable("n", ("1", "2.5")))
    text = "count(2*(t + 1) < 3e-1 - t/4, not (1 - n) * 2 = -3 or 30 >= 2*a-b, count(n > 1) in (0, 1)) != 2"
    assert survivors(text, lambda text: formulas.parse(text, variables)) < ROUNDS


def test_the_table_reader(sample, tmp_path):
    summer, path = sample("summer"), Path(tmp_path / "t.csv")

    def use(text):
        path.write_text(text, encoding="utf-8")
        return pcli.integrate(pcli.learn(path, structure="chow-liu", epochs=1)), pcli.eval(summer, path)

    assert survivors('Title\nsky,temp,note\nsun,25.5,"a,b"\nlight rain,16,\nsun,,c\nsun,3,c\n', use) < ROUNDS


def test_formulas_expressions_and_maps(sample):
    p, q = sample("summer"), sample("winter")
    for text, use in {
        'not (sky in (sun, "light rain") and temp < 20.5) or temp >= 3': lambda text: pcli.prob(
            p, text, given="temp > 0"
        ),
        "log(integral((p - q) * log(p / q) + 2 * p**0.5)) / -3": lambda text: (
            pcli.explain(text),
            pcli.query(text, p=p, q=q),
        ),
        "temp = spline x=0,1 y=0,2 slopes=1,3 lambdas=0.5": lambda text: pcli.integrate(pcli.transform(p, text)),
    }.items():
        assert survivors(text, use) < ROUNDS
