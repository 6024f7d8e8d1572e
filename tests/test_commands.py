"""Commands as they are typed: pipes, statuses and streams."""

import json
import math
import os
import pty
import subprocess

import pytest

import pcli
from pcli.cli.group import MODULES


def test_pipes_substitution_and_gzip_agree(sh):
    direct = float(sh("pcli kld summer.pc winter.pc"))
    assert float(
        sh("pcli divide summer.pc winter.pc | pcli log | pcli multiply summer.pc - | pcli integrate")
    ) == pytest.approx(direct)
    assert float(sh("pcli convert winter.pc | gzip | pcli kld <(cat summer.pc) -")) == direct


def test_every_command_is_a_function():
    assert all(callable(getattr(pcli, name.replace("-", "_"))) for name in MODULES)


def test_notes_go_to_stderr_unless_quiet(sh):
    loud, quiet = sh.attempt("pcli entropy dice.pc"), sh.attempt("pcli entropy dice.pc --quiet")
    assert "normalised" in loud.stderr and (quiet.stdout, quiet.stderr) == (loud.stdout, "")


def test_json_is_strict(sh):
    assert json.loads(sh("pcli entropy dice.pc --bits --json"))["value"] == pytest.approx(math.log2(6) + 2.25)
    assert json.loads(sh("pcli uniform dice.pc | pcli kld - dice.pc --json"))["value"] == "inf"
    facts = json.loads(sh("pcli info mixture.pc --json"))
    assert (facts["units"], facts["edges"], facts["deterministic"], facts["smooth"]) == (7, 6, False, True)
    assert facts["variables"][1] == {"name": "temp", "kind": "real", "states": None} | {
        "step": None,
        "bounds": [None, None],
        "points": [],
        "dates": None,
    }


@pytest.mark.parametrize(
    ("line", "status", "complaint"),
    [
        ("info absent.pc", 1, "absent.pc"),
        ("info days.csv", 1, "days.csv:1"),
        ("info .", 1, "directory"),
        ("convert summer.pc -o absent/out.h5", 1, "cannot be written"),
        ("convert summer.pc > /dev/full", 1, "No space"),
        ("entropy summer.pc > /dev/full", 1, "No space"),
        ("marginalize summer.pc --out tmp", 1, "Did you mean temp"),
        ("power summer.pc --alpha nan", 1, "finite"),
        ("kld - -", 2, "standard input"),
        ("convert summer.pc -o out.txt", 2, "--format"),
        ("entrpy", 2, "Did you mean entropy"),
        ("log mixture.pc", 3, "both non-zero"),
        ("check mixture.pc --require deterministic", 3, "both non-zero"),
        ("eval comfort.pc days.csv", 3, "row 3"),
        ("power mixture.pc --alpha 8 --max-edges 100", 4, "limit"),
        ("power mixture.pc --alpha 8 --max-memory 10K", 4, "limit"),
    ],
)
def test_exit_statuses(sh, line, status, complaint):
    assert complaint in sh.refusal(f"pcli {line}", status)


def test_an_output_may_be_an_input_and_a_failed_write_keeps_it(sh):
    sh("pcli convert dice.pc -o p.h5 && chmod 600 p.h5 && ln -s p.h5 link.h5 && pcli normalize p.h5 -o link.h5")
    before = {path.name: path.read_bytes() for path in sh.folder.iterdir()}
    sh.refusal("ulimit -f 1; PYTHONDONTWRITEBYTECODE=1 pcli convert summer.pc -o p.h5", 1)
    assert {path.name: path.read_bytes() for path in sh.folder.iterdir()} == before
    assert float(sh("pcli integrate p.h5")) == pytest.approx(1)
    assert (sh.folder / "link.h5").is_symlink() and (sh.folder / "p.h5").stat().st_mode & 0o777 == 0o600


def test_a_closed_pipe_is_silent(sh):
    sh.write("many.csv", "temp\n" + "20.5\n" * 100_000)
    done = sh.attempt("pcli eval flow.pc many.csv | head -1")
    assert (done.stderr, len(done.stdout.split())) == ("", 1)


def test_a_terminal_gets_text(sh):
    screen, terminal = pty.openpty()
    subprocess.run(["pcli", "normalize", "dice.pc"], cwd=sh.folder, env=sh.env, stdout=terminal, check=True)
    assert os.read(screen, 100).startswith(b"circuit 1")


def test_info_shows_names_as_they_are(sh):
    shown = sh("pcli rename < mixture.pc 'sky=[red]a[/red]' $'temp=\\e[2J' | pcli info")
    assert "[red]a[/red]" in shown and "\x1b" not in shown and "both non-zero" in " ".join(shown.split())


def test_text_is_not_written_under_a_binary_suffix(sh):
    sh.write("rows.parquet", "old")
    assert "writes text" in sh.refusal("pcli sample summer.pc -o rows.parquet", 2)
    assert (sh.folder / "rows.parquet").read_text() == "old"


def test_impute_says_when_it_replaces_a_word(sh):
    sh.write("t.csv", "sky,temp\nNA,20\n,21\n")
    assert "such as 'NA'" in sh.attempt("pcli impute summer.pc t.csv").stderr


def test_the_entry_module_offers_the_click_group():
    from pcli.cli import group, main

    assert main.cli is group.cli
