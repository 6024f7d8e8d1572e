"""Plots, DOT and the terminal's marginals, and the scikit-learn estimator."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import pcli
from pcli.leaves.domains import Domain
from pcli.pictures.bins import Bins, even_edges
from pcli.pictures.marginals import Marginals
from pcli.pictures.panels import draw_panels
from test_learning import weather
from test_recorded_values import joint, mixture, with_domains

ODD = '$\\frac{a}$ "b" <c>&amp;'


def test_marginals_are_exact(sample):
    x = np.linspace(10, 30, 5)
    expected = 0.7 * stats.norm.pdf(x, 24, 3) + 0.3 * stats.norm.pdf(x, 17, 2)
    assert Marginals(pcli.sum(sample("summer"), weights=[3])).density({"temp": x}) == pytest.approx(expected)


def test_bins_hold_whole_cells_and_leave_points_out():
    domain = Domain(1, 0, 20, (4.0,))
    bins = Bins.between(domain, even_edges(domain, (0, 9), 4))
    expected = [
        joint(-0.5, 2.5).sum(),
        (joint(2.5, 3.5) + joint(4.5, 5.5)).sum(),
        joint(5.5, 8.5).sum(),
        joint(8.5, 9.5).sum(),
    ]
    assert Marginals(mixture(domain)).density({"n": bins}) == pytest.approx(expected)
    assert bins.widths.tolist() == [3, 2, 3, 1]
    by_state = Marginals(mixture(domain)).density({"n": Bins.of_cells(domain, np.array([4.0])), "k": np.arange(2)})
    assert by_state[0] == pytest.approx(joint(3.5, 4.5))


def test_a_marked_column_is_shown_where_it_is_present():
    parts = [pcli.categorical("m", {"no": 1 - k, "yes": k}) * pcli.gaussian("x", 100 * k, 1) for k in (0, 1)]
    p = pcli.sum(*parts)
    marginals = Marginals(replace(p, variables=tuple(v if v.is_real else v._replace(marks="x") for v in p.variables)))
    assert marginals.density({"x": np.array([0.0, 100.0])}) == pytest.approx([stats.norm.pdf(0), 0])
    assert marginals.span("x")[1] < 5


def spiked():
    amount = 0.9 * pcli.uniform_density("a", -0.005, 0.005) + 0.1 * pcli.uniform_density("a", 0.005, 50.005)
    p = amount * pcli.gaussian("d", 19000, 90) * pcli.gaussian("n", 3, 1)
    return with_domains(p, a=Domain(0.01, 0, 50, (0.0,)), d=Domain(1, dates="%Y-%m-%d"), n=Domain(1))


def test_a_point_is_a_bar_beside_the_density():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    p = spiked()
    draw_panels(figure, [Marginals(p)], p.variables[:1], np.array([[0.0], [0.0], [0.0], [7.0]]))
    panel, bars = figure.axes
    assert [bar.get_height() for bar in bars.patches] == pytest.approx([0.75, 0.9])
    (curve,) = panel.lines
    assert curve.get_ydata() == pytest.approx(0.1 / 50)
    assert curve.get_xdata().min() >= 0 and curve.get_xdata().max() <= 50
    heights, edges, _ = panel.patches[0].get_data()
    assert heights @ np.diff(edges) == pytest.approx(0.25)


def test_domains_are_shown_to_a_person(sh):
    pytest.importorskip("matplotlib")
    pcli.save(spiked(), sh.folder / "m.h5")
    shown = sh("pcli info m.h5")
    assert "step 0.01; from 0 up to 50; points 0 (90.0%)" in shown and " 2021-0" in shown
    sh("pcli plot m.h5 -o m.svg")
    assert "2022-01-01" in (sh.folder / "m.svg").read_text()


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
