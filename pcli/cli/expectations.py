"""Commands for expectations and composed queries."""

import re
from typing import Any, get_args

import click

import pcli
from pcli import Circuit, TableOptions
from pcli.analysis.rows import RowExpectations
from pcli.cli.commands import command, load_named, loaded, split_off_circuit
from pcli.cli.options import (
    circuit_output,
    circuits,
    condition_option,
    given_option,
    json_option,
    output_option,
    restructure_option,
    table_options,
    unknown_option,
)
from pcli.cli.output import circuit_format, number_lines, write, write_circuit, write_line
from pcli.cli.results import estimate_options, write_result
from pcli.cli.values import TABLE, CircuitSource, is_file, means_a_file
from pcli.io.tables import Absent, Gaps, Unknown, read_rows
from pcli.logic.conditioning import Given
from pcli.logic.expressions import parse
from pcli.runtime.notes import printable

MAX_ORDER = 10_000  # of a moment: far beyond any use, yet it catches a slip


@command("integrate")
@circuits("a")
@click.option("--log", is_flag=True, help="Print the logarithm.")
@condition_option("Integrate only where a formula or a logical circuit holds.")
@restructure_option
@json_option
@output_option
def integrate(a: Circuit, log: bool, given: Given | None, as_json: bool, output: str) -> None:
    """Integrate a circuit as it is.

    Example: pcli multiply summer.pc winter.pc | pcli integrate
    """
    write_result(pcli.integrate(a, log, given), as_json, output, query="integrate")


@command("moment")
@click.argument("words", metavar="[P] V…", nargs=-1, required=True)
@click.option("--order", type=click.IntRange(0, MAX_ORDER), default=1, show_default=True, metavar="K")
@given_option
@estimate_options
@restructure_option
@json_option
@output_option
def moment(words: tuple[str, ...], as_json: bool, output: str, **options: Any) -> None:
    """The moment E[(∏ V)^K].

    Example: pcli moment summer.pc temp --order 2
    """
    path, names = split_off_circuit(words, len(words) == 1 and not is_file(words[0]))
    p = load_named(path)
    variables: list[str] = []
    for word in names:
        variables += [word] if word in p.names else word.split(",")
    write_result(pcli.moment(p, *variables, **options), as_json, output, query="moment")


@command("prob")
@click.argument("words", metavar="[P] FORMULA", nargs=-1, required=True)
@click.option("--log", is_flag=True, help="Print the logarithm, which is minus the semantic loss.")
@given_option
@estimate_options
@restructure_option
@json_option
@output_option
def prob(words: tuple[str, ...], as_json: bool, output: str, **options: Any) -> None:
    """The probability of a formula.

    A formula joins V = s, V != s, V in (s, t), 2*V + 1 < 2.5 and count(F, F, …) <= K with not, and, or and brackets.
    It may also be a circuit file, such as a CNF or an SDD.

    Example: pcli prob summer.pc 'temp > 25 or sky = "light rain"'
    """
    path, (formula, *extra) = split_off_circuit(words, len(words) == 1 and not is_file(words[0]))
    if extra:
        raise click.UsageError("Put the formula in quotes, as one argument.")
    if means_a_file(formula):
        formula = CircuitSource(formula)
    inputs = loaded({"p": CircuitSource(path), "formula": formula})
    write_result(pcli.prob(**inputs, **options), as_json, output, query="prob")


@command("expect")
@circuits("p", "f")
@click.argument("rows", metavar="[DATA]", type=TABLE, required=False)
@click.option("--data", type=TABLE, help="The same as DATA.")
@click.option("--order", type=click.IntRange(min=1), default=1, show_default=True, metavar="K")
@given_option
@estimate_options
@unknown_option
@click.option(
    "--absent",
    type=click.Choice(get_args(Absent)),
    help="How to take a column that the table lacks.  [default: as all gaps, unless it lacks them all]",
)
@table_options
@restructure_option
@json_option
@output_option
def expect(
    p: Circuit,
    f: Circuit,
    rows: str | None,
    data: str | None,
    order: int,
    given: Given | None,
    estimate: int | None,
    seed: int,
    unknown: Unknown,
    absent: Absent | None,
    table: TableOptions,
    as_json: bool,
    output: str,
) -> None:
    """The expectation E[f^K] of a circuit or a tree ensemble.

    With a table, it is given each row's cells in turn, and so predicts from partly missing features.

    Example: pcli expect summer.pc comfort.pc days.csv
    """
    if sum(map(bool, (rows, data, as_json))) > 1:
        raise click.UsageError("Give one table, and no --json with it.")
    if (rows or data) and estimate is not None:
        raise click.UsageError("--estimate gives one number, so it takes no table.")
    if rows or data:
        expectations = RowExpectations(p, f, order, given)
        gaps = Gaps(optional=True) if absent is None else Gaps(absent=absent)
        blocks = expectations.at(read_rows(rows or data, expectations.variables, table, unknown, gaps))
        write((number_lines(values, log=False) for values in blocks), output)
    else:
        write_result(pcli.expect(p, f, order, given, estimate=estimate, seed=seed), as_json, output, query="expect")


class TakesExpression(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """An expression may start with a minus sign. A space before it keeps it from being read as options."""
        return super().parse_args(ctx, [" " + word if _is_negated(word) else word for word in args])


def _is_negated(word: str) -> bool:
    return re.fullmatch(r"-[^-].*", word) is not None and word not in ("-o", "-q", "-h")


@command("query", TakesExpression)
@click.argument("expression")
@click.argument("bindings", metavar="NAME=FILE…", nargs=-1)
@click.option(
    "--explain", is_flag=True, help="Print the pipeline, what its inputs need and its cost. Works without files."
)
@given_option
@restructure_option
@json_option
@circuit_output
def query(
    expression: str,
    bindings: tuple[str, ...],
    explain: bool,
    given: Given | None,
    as_json: bool,
    output: str,
    format: str | None,
) -> None:
    """Work out any expression in circuits.

    It may use + - * / **, log, exp, support and integral. The circuits are taken as they are.
    A result that is a circuit is written like an operation's.

    Example: pcli query 'integral((p - q) * log(p / q))' p=summer.pc q=winter.pc
    """
    expression = expression.strip()
    paths = _bound_paths(bindings)
    gives_number = parse(expression).is_number
    if explain:
        write_line(printable(pcli.explain(expression, loaded(paths))), output)
        return
    if not gives_number:
        circuit_format(output, format)  # a wrong suffix is refused before the work is done
    result = pcli.query(expression, loaded(paths), given)
    if isinstance(result, Circuit):
        write_circuit(result, output, format)
    else:
        write_result(result, as_json, output, query=expression)


def _bound_paths(bindings: tuple[str, ...]) -> dict[str, CircuitSource]:
    paths = {}
    for binding in bindings:
        name, _, path = binding.partition("=")
        if name in paths or not path:
            raise click.UsageError("Each circuit is given once, as NAME=FILE.")
        paths[name] = CircuitSource(path)
    return paths
