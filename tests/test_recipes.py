"""The recipes that print nothing in the manual run too. `test_docs.py` runs the others."""

import csv
import io

from conftest import ROOT
from test_docs import blocks


def test_the_shell_recipes(sh):
    odd, drift, synthetic, intervals = (sh("set -e\n" + block) for block in blocks(ROOT / "docs/recipes.md", "sh"))
    assert odd.startswith("day,row,score") and len(odd.splitlines()) == 6
    assert drift == synthetic == "" and "temp" in (sh.folder / "report.txt").read_text()
    with open(sh.folder / "members.csv") as stream:
        assert all(row["member"] == "yes" and int(row["items"]) > 20 for row in csv.DictReader(stream))
    rows = list(csv.DictReader(io.StringIO(intervals)))
    assert [row["id"] for row in rows] == ["007", "008"]
    assert all(float(row["q0.05"]) < float(row["mean"]) < float(row["q0.95"]) for row in rows)
