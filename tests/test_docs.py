"""The manual's and the help's examples run, and print what the manual says."""

import re

import click
import pytest

from conftest import ROOT
from pcli.cli.group import MODULES, cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page(page, sh, parse, monkeypatch):
    for block in blocks(page, "console"):
        for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            printed = sh(command)
            if "learn" in block or "model.h5" in command:  # a learned model depends on the machine's rounding
                assert len(printed.splitlines()) == len(expected.splitlines()), command
            else:
                assert NUMBER.sub("0", printed) == NUMBER.sub("0", expected), command
                assert list(map(float, NUMBER.findall(printed))) == pytest.approx(
                    list(map(float, NUMBER.findall(expected)))
                )
    monkeypatch.chdir(sh.folder)
    for block in blocks(page, "python"):
        exec(block, {})
    assert all(parse(block).variables for block in blocks(page, "pc"))
    assert all((page.parent / target).exists() for target in re.findall(r"\]\(([^)#]+)", page.read_text()))


@pytest.mark.parametrize("name", MODULES)
def test_every_command_has_an_example_and_a_place_in_the_manual(sh, name):
    (example,) = re.findall(r"Example: (.*)", cli.get_command(click.Context(cli), name).help)
    assert f"pcli {name}" in example
    sh(example)
    assert re.search(f"`{name}[ `]", (ROOT / "docs/commands.md").read_text() + (ROOT / "docs/atlas.md").read_text())


def test_ci_runs_the_readmes_test_command():
    assert blocks(ROOT / "README.md", "sh")[1] in (ROOT / ".ci/run").read_text()


def test_the_slurm_scripts(sh):
    array, requeued, dask = blocks(ROOT / "docs/clusters.md", "bash")
    sh.env |= {"SLURM_CPUS_PER_TASK": "1", "SLURM_JOB_ID": "7", "INTERFACE": "lo", "TMPDIR": str(sh.folder)}
    for name, script in (("array", array), ("requeued", requeued), ("dask", 'srun() { exec "$@"; }\n' + dask)):
        sh.write(f"{name}.sh", script)
    sh(
        "mkdir models; pcli learn january.csv --deterministic -o reference.h5; for i in 0 1; do SLURM_ARRAY_TASK_ID=$i bash array.sh; done"
    )
    assert len(sh("pcli matrix kld models/*.h5").splitlines()) == 3
    for script in ("requeued.sh", "dask.sh 2> dask.log"):
        assert float(sh(f"bash {script} && pcli integrate model.h5 && rm model.h5")) == pytest.approx(1)


def test_the_shell_completes_commands(sh):
    assert "plain,kld" in sh("_PCLI_COMPLETE=bash_complete COMP_WORDS='pcli kl' COMP_CWORD=1 pcli")
    assert sh("python -m pcli --version") == sh("pcli --version")
