"""Plots, DOT and the terminal's marginals, and the scikit-learn estimator."""

import numpy as np
import pytest
from scipy import stats

import pcli
from pcli.pictures.marginals import Marginals
from test_learning import weather

ODD = '$\\frac{a}$ "b" <c>&amp;'


def test_marginals_are_exact(sample):
    x = np.linspace(10, 30, 5)
    expected = 0.7 * stats.norm.pdf(x, 24, 3) + 0.3 * stats.norm.pdf(x, 17, 2)
    assert Marginals(pcli.sum(sample("summer"), weights=[3])).density({"temp": x}) == pytest.approx(expected)


def test_every_kind_of_plot(sample, tmp_path):
    pytest.importorskip("matplotlib")
    table = weather(200)[0] | {"w": np.arange(200) % 3}
    model = pcli.learn(table, epochs=2)
    for name, start, options in (
        ("a.png", b"\x89PNG", {"data": table}),
        ("b.pdf", b"%PDF", {"curve": True}),
        ("c.svg", b"<?xml", {"shape": (2, 2)}),
    ):
        pcli.plot([model, model], tmp_path / name, **options)
        assert (tmp_path / name).read_bytes().startswith(start)
    for name in ("odd.svg", "again.svg"):
        pcli.plot(pcli.rename(sample("flow"), {"temp": ODD}), tmp_path / name)
    assert "\\frac{a}$" in (tmp_path / "odd.svg").read_text() == (tmp_path / "again.svg").read_text()
    with pytest.raises(pcli.BadInput, match="no learning curve"):
        pcli.plot(sample("flow"), tmp_path / "c.png", curve=True)


def test_dot(sample):
    small = pcli.draw(pcli.rename(sample("summer"), {"sky": ODD}))
    assert 'label="$\\\\frac{a}$ \\"b\\" <c>&amp;amp; = sun"' in small and small.count("->") == 6
    assert "dense sums" in pcli.draw(pcli.learn(weather(500)[0], epochs=0))


def test_info_sketches_marginals(sh):
    shown = sh("NO_COLOR=1 pcli info summer.pc")
    assert "sun 70%, light rain 30%" in shown and "█" in shown
