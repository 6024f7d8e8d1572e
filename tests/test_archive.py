"""Files that each format version wrote keep opening, whole. The files in archive/ are never written again."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pcli
from pcli.leaves.domains import Domain

ARCHIVE = Path(__file__).parent / "archive"


@pytest.mark.parametrize(
    "path",
    sorted([*ARCHIVE.glob("*/*.h5"), *ARCHIVE.glob("*/*.pc")]),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_an_old_file_gives_its_old_values(path):
    circuit = pcli.load(path)
    assert_allclose(pcli.eval(circuit, path.parent / "rows.csv"), np.loadtxt(path.with_suffix(".values")), rtol=1e-12)
    assert path.stem != "learned" or circuit.provenance["seed"] == "0"
    assert path.stem != "derived" or pcli.info(circuit)["non_negative"]


@pytest.mark.parametrize("name", ["orders.pc", "orders.h5"])
def test_an_old_file_keeps_its_domains_and_marks(name):
    day, paid, refund, weight, marker = pcli.load(ARCHIVE / "2" / name).variables
    assert day.domain == Domain(1, dates="%Y-%m-%d")
    assert paid.domain == Domain(60, dates="%Y-%m-%d %H:%M+01:00")
    assert refund.domain == Domain(0.01, low=0, points=(0,))
    assert weight.domain == Domain(high=30, points=(30,), point_width=0.001)
    assert marker.marks == "refund"


def test_an_old_checkpoint_resumes(tmp_path):
    """It was saved four batches into the last epoch. The figures are those of that run, had it gone on."""
    table = ARCHIVE.parents[1] / "sample_circuits" / "january.csv"
    checkpoint = shutil.copy(ARCHIVE / "1" / "january.ckpt", tmp_path)
    seen = []

    def watch(trainer):
        seen.append((trainer.progress.epoch, trainer.progress.batch))

    model = pcli.learn(table, units=3, bins=2, epochs=4, checkpoint=checkpoint, resume=True, watch=watch)
    assert seen[0] == (3, 5)
    curve = [float(score) for score in model.provenance["curve"].split(",")]
    assert_allclose(curve, [-9.58176, -9.5492, -9.65242, -9.63956], atol=1e-4)
    assert pcli.eval(model, table, log=True).mean() == pytest.approx(-9.406553, abs=1e-5)
