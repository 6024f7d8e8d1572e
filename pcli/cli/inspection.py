"""Commands that show a circuit and check its properties."""

import click

import pcli
from pcli import Circuit, NotTractable
from pcli.circuit.properties import WAYS_OUT
from pcli.cli.options import CIRCUIT, circuits, command, json_option, name_list
from pcli.cli.output import printable, to_json, write_line
from pcli.queries.inspection import CHECKED

ANSWERS = {True: "yes", False: "no", None: "unknown"}


@command("info")
@circuits("a")
@json_option
def info(a: Circuit, as_json: bool) -> None:
    """Show a circuit's variables, size and properties, and the queries that these allow.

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
    """Work out A's properties afresh, and whether it is compatible with B.

    Example: pcli check summer.pc winter.pc --require compatible
    """
    if ("compatible" in require and b is None) or ("marginal_deterministic" in require and on is None):
        raise click.UsageError("compatible needs a second circuit, and marginal_deterministic needs --on.")
    verdicts = pcli.check(a, b, on)
    for name in (name for name in require if not verdicts[name]):
        answer = f"{a.source}: {name} is required, and the answer is {ANSWERS[verdicts[name].holds]}"
        raise NotTractable(f"{answer}: {verdicts[name].witness}. {WAYS_OUT.get(name, '')}".strip())
    if as_json:
        witnesses = {name: found.witness for name, found in verdicts.items() if not found}
        write_line(to_json({name: found.holds for name, found in verdicts.items()} | {"witnesses": witnesses}))
    else:
        lines = (
            f"{name}: {ANSWERS[found.holds]}" + f" ({found.witness})" * (not found) for name, found in verdicts.items()
        )
        write_line(printable("\n".join(lines)))
