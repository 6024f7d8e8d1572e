"""Commands that show a circuit and check its properties."""

import os
from typing import Any

import click

import pcli
from pcli import Circuit, NotTractable, Verdict
from pcli.cli.commands import command
from pcli.cli.options import (
    circuits,
    json_option,
    name_list,
    output_option,
    seed_option,
    table_options,
)
from pcli.cli.output import to_json, write_line
from pcli.cli.rows import absent_option
from pcli.cli.values import CIRCUIT, TABLE, shape
from pcli.inference.properties import stop_at_limit
from pcli.inference.requirements import WAYS_OUT
from pcli.queries.inspection import CHECKED
from pcli.runtime.notes import printable

ANSWERS = {True: "yes", False: "no", None: "unknown"}


@command("info")
@circuits("a")
@json_option
def info(a: Circuit, as_json: bool) -> None:
    """Show a circuit, and the queries that it allows.

    Example: pcli info summer.pc
    """
    if as_json:
        write_line(to_json(pcli.info(a)))
    else:
        from pcli.cli.summary import summary

        write_line(summary(a))


@command("check")
@circuits("a")
@click.argument("b", type=CIRCUIT, required=False)
@name_list("--on", help="Also check marginal determinism on these variables.")
@click.option(
    "--require",
    type=click.Choice([*CHECKED, "marginal_deterministic", "compatible"]),
    multiple=True,
    help="Exit with status 3 unless this property is known to hold.",
)
@json_option
def check(a: Circuit, b: Circuit | None, on: list[str] | None, require: tuple[str, ...], as_json: bool) -> None:
    """Work out A's properties, and if it is compatible with B.

    Example: pcli check summer.pc winter.pc --require compatible
    """
    if ("compatible" in require and b is None) or ("marginal_deterministic" in require and on is None):
        raise click.UsageError("compatible needs a second circuit, and marginal_deterministic needs --on.")
    verdicts = pcli.check(a, b, on)
    for name in require:
        found = verdicts[name]
        stop_at_limit(found, f"{a.source}: {name} is required")
        if not found:
            answer = f"{a.source}: {name} is required, and the answer is {ANSWERS[found.holds]}"
            raise NotTractable(f"{answer}: {found.witness}. {WAYS_OUT.get(name, '')}".strip())
    if as_json:
        witnesses = {name: found.witness for name, found in verdicts.items() if not found}
        write_line(to_json({name: found.holds for name, found in verdicts.items()} | {"witnesses": witnesses}))
    else:
        write_line(printable("\n".join(f"{name}: {_answer(found)}" for name, found in verdicts.items())))


def _answer(found: Verdict) -> str:
    return ANSWERS[found.holds] if found else f"{ANSWERS[found.holds]} ({found.witness})"


@command("plot")
@click.argument("models", metavar="MODEL…", type=CIRCUIT, nargs=-1, required=True)
@click.option("-o", "--output", type=click.Path(), required=True, help="A .png, .svg or .pdf file.")
@click.option("--data", type=TABLE, help="A table to draw under the marginals.")
@name_list("--variables", help="Which to show.  [default: the first five]")
@click.option("--curve", is_flag=True, help="Draw the learning curve instead.")
@click.option("--shape", type=shape, metavar="HxW", help="Draw samples as images of this size instead, such as 28x28.")
@seed_option
@absent_option
@table_options
def plot(models: tuple[Circuit, ...], output: str, **options: Any) -> None:
    """Draw the exact marginals of one and two variables.

    Example: pcli plot summer.pc winter.pc -o seasons.png
    """
    pcli.plot(models, output, **options)


@command("draw")
@circuits("a")
@output_option
def draw(a: Circuit, output: str) -> None:
    """Write a circuit as Graphviz DOT.

    A large one is drawn by its layers.

    Example: pcli draw summer.pc -o summer.dot
    """
    write_line(pcli.draw(a), output)


@command("examples")
@click.argument("folder", type=click.Path(file_okay=False), required=False)
def examples(folder: str | None) -> None:
    """Copy the examples' sample files into a folder.

    Without a folder, print where they are.

    Example: pcli examples tour
    """
    write_line(os.fspath(pcli.examples(folder)))
