"""Files that each format version wrote keep opening, whole. The files in archive/ are never written again."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pcli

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
