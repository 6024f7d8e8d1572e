"""Commands that give a circuit."""

import os

import click

import pcli
from pcli import Circuit
from pcli.circuit.vtree import NamedVtree
from pcli.cli.commands import command, load_named, split_off_circuit
from pcli.cli.options import circuit_output, circuits, condition_option, name_list, restructure_option
from pcli.cli.values import CIRCUIT, LIKE, numbers
from pcli.logic.conditioning import Given

several = click.argument("parts", metavar="A B…", type=CIRCUIT, nargs=-1, required=True)


@command("sum")
@several
@click.option("--weights", type=numbers, metavar="W,W…", help="One for each circuit.  [default: 1]")
@restructure_option
@circuit_output
def sum_(parts: tuple[Circuit, ...], weights: list[float] | None) -> Circuit:
    """Add circuits, with weights of either sign.

    Example: pcli sum summer.pc winter.pc --weights 0.5,0.5 -o year.h5
    """
    if weights is not None and len(weights) != len(parts):
        raise click.UsageError(f"--weights gives {len(weights)} weights for {len(parts)} circuits.")
    return pcli.sum(*parts, weights=weights)


@command("multiply")
@several
@restructure_option
@circuit_output
def multiply(parts: tuple[Circuit, ...]) -> Circuit:
    """Multiply compatible circuits.

    Example: pcli multiply summer.pc winter.pc | pcli info
    """
    return pcli.multiply(*parts)


@command("power")
@circuits("a")
@click.option("--alpha", type=float, required=True, help="The exponent.")
@restructure_option
@circuit_output
def power(a: Circuit, alpha: float) -> Circuit:
    """Raise a circuit to a power, on its support.

    A natural power needs a structured-decomposable or deterministic circuit, and any other a deterministic one.

    Example: pcli power summer.pc --alpha 0.5 | pcli integrate
    """
    return pcli.power(a, alpha)


@command("divide")
@circuits("a", "b")
@restructure_option
@circuit_output
def divide(a: Circuit, b: Circuit) -> Circuit:
    """Divide A by a deterministic B, on B's support.

    Example: pcli divide summer.pc winter.pc -o ratio.h5
    """
    return pcli.divide(a, b)


@command("log")
@circuits("a")
@restructure_option
@circuit_output
def log(a: Circuit) -> Circuit:
    """Take a deterministic circuit's logarithm, on its support.

    Example: pcli log summer.pc | pcli multiply summer.pc - | pcli integrate
    """
    return pcli.log(a)


@command("exp")
@circuits("a")
@restructure_option
@circuit_output
def exp(a: Circuit) -> Circuit:
    """Take the exponential of a linear circuit.

    Example: pcli exp comfort.pc | pcli multiply summer.pc - | pcli normalize -o tilted.h5
    """
    return pcli.exp(a)


@command("support")
@circuits("a")
@restructure_option
@circuit_output
def support(a: Circuit) -> Circuit:
    """Give 1 on a deterministic circuit's support, else 0.

    Example: pcli support dice.pc | pcli integrate
    """
    return pcli.support(a)


@command("uniform")
@circuits("a")
@click.option("--value", type=float, default=1.0, show_default=True)
@restructure_option
@circuit_output
def uniform(a: Circuit, value: float) -> Circuit:
    """Give a constant over a circuit's variables.

    Example: pcli uniform dice.pc | pcli integrate
    """
    return pcli.uniform(a, value)


@command("normalize")
@circuits("a")
@restructure_option
@circuit_output
def normalize(a: Circuit) -> Circuit:
    """Divide a circuit by its mass.

    Example: pcli multiply summer.pc winter.pc | pcli normalize -o both.h5
    """
    return pcli.normalize(a)


@command("marginalize")
@circuits("a")
@name_list("--out", help="The variables to integrate out.")
@name_list("--keep", help="The variables to keep.")
@restructure_option
@circuit_output
def marginalize(a: Circuit, out: list[str] | None, keep: list[str] | None) -> Circuit:
    """Integrate variables out.

    Example: pcli marginalize summer.pc --keep sky | pcli entropy
    """
    if (out is None) == (keep is None):
        raise click.UsageError("Give either --out or --keep.")
    return pcli.marginalize(a, out, keep)


@command("condition")
@circuits("a")
@condition_option("Such as 'sky = sun and temp < 20', or a logical circuit.", required=True)
@restructure_option
@circuit_output
def condition(a: Circuit, given: Given) -> Circuit:
    """Condition on a formula, and normalise.

    `V = 2.5` observes a real variable, which then leaves the circuit.

    Example: pcli condition summer.pc --given 'temp = 20' | pcli entropy
    """
    return pcli.condition(a, given)


@command("transform")
@circuits("a")
@click.option(
    "--map",
    "maps",
    metavar="'V = MAP'",
    multiple=True,
    required=True,
    help="affine scale=S shift=B, or spline with a flow's four lists.",
)
@restructure_option
@circuit_output
def transform(a: Circuit, maps: tuple[str, ...]) -> Circuit:
    """Change variables: give the density A(g(v))·|g′(v)|.

    The map g takes a new value to the old one. The example turns Celsius into Fahrenheit.

    Example: pcli transform summer.pc --map 'temp = affine scale=0.5556 shift=-17.78' | pcli map
    """
    return pcli.transform(a, *maps)


@command("rename")
@click.argument("changes", metavar="[A] OLD=NEW…", nargs=-1, required=True)
@restructure_option
@circuit_output
def rename(changes: tuple[str, ...]) -> Circuit:
    """Rename variables, all at once.

    Example: pcli rename summer.pc temp=celsius -o renamed.pc
    """
    left_out = "=" in changes[0] and not os.path.exists(changes[0])
    path, changes = split_off_circuit(changes, left_out)
    a = load_named(path)
    names: dict[str, str] = {}
    for change in changes:
        # A name may hold = itself, so the cut is after the longest name that the circuit has.
        known = [name for name in a.names if change.startswith(name + "=")]
        old = max(known, key=len) if known else change.partition("=")[0]
        if "=" not in change or old in names:
            raise click.UsageError(f"{change!r} is not OLD=NEW, or renames a variable a second time.")
        names[old] = change.removeprefix(old + "=")
    return pcli.rename(a, names)


@command("restructure")
@circuits("a")
@click.option("--like", type=LIKE, metavar="B", help="A circuit or a .vtree file to be compatible with.")
@click.option("--deterministic", is_flag=True, help="Make it deterministic.")
@circuit_output
def restructure(a: Circuit, like: Circuit | NamedVtree | None, deterministic: bool) -> Circuit:
    """Give the same function on one vtree, or deterministic.

    The result may be exponentially larger. Its size is known beforehand, and one over the limits is refused at once.

    Example: pcli restructure garden.bif --like garden.bif -o garden.h5
    """
    return pcli.restructure(a, like, deterministic)


@command("convert")
@circuits("a")
@circuit_output
def convert(a: Circuit) -> Circuit:
    """Write a circuit in another format, or its vtree.

    Example: pcli convert summer.pc -o summer.h5
    """
    return a
