"""Commands for expectations and composed queries."""

import os
import re

import click

import pcli
from pcli import Circuit, TableOptions
from pcli.analysis.rows import RowExpectations
from pcli.cli.options import (
    TABLE,
    CircuitSource,
    circuit_output,
    circuits,
    command,
    given_option,
    json_option,
    load_named,
    loaded,
    output_option,
    split_off_circuit,
    table_options,
    unknown_option,
)
from pcli.cli.output import circuit_format, number_lines, write, write_circuit, write_line, write_number
from pcli.io.tables import Gaps, Unknown, read_rows
from pcli.logic.expressions import parse
from pcli.runtime.notes import printable


def _is_file(word: str) -> bool:
    return word == "-" or os.path.exists(word)


@command("integrate")
@circuits("a")
@click.option("--log", is_flag=True, help="Print the logarithm.")
@click.option("--given", metavar="FORMULA", help="Integrate only where a formula holds.")
@json_option
@output_option
def integrate(a: Circuit, log: bool, given: str | None, as_json: bool, output: str) -> None:
    """Integrate a circuit as it is.

    Example: pcli multiply summer.pc winter.pc | pcli integrate
    """
    write_number(pcli.integrate(a, log, given), as_json, output, query="integrate")


@command("moment")
@click.argument("words", metavar="[P] V…", nargs=-1, required=True)
@click.option("--order", type=click.IntRange(0, 10_000), default=1, show_default=True, metavar="K")
@given_option
@json_option
@output_option
def moment(words: tuple[str, ...], order: int, given: str | None, as_json: bool, output: str) -> None:
    """The moment E[(∏ V)^K].

    Example: pcli moment summer.pc temp --order 2
    """
    path, names = split_off_circuit(words, len(words) == 1 and not _is_file(words[0]))
    p = load_named(path)
    variables = [part for name in names for part in ([name] if name in p.names else name.split(","))]
    write_number(pcli.moment(p, *variables, order=order, given=given), as_json, output, query="moment")


@command("prob")
@click.argument("words", metavar="[P] FORMULA", nargs=-1, required=True)
@click.option("--log", is_flag=True, help="Print the logarithm, which is minus the semantic loss.")
@given_option
@json_option
@output_option
def prob(words: tuple[str, ...], log: bool, given: str | None, as_json: bool, output: str) -> None:
    """The probability of a formula.

    A formula joins V = s, V != s, V in (s, t) and V < 2.5 with not, and, or and brackets.
    It may also be a circuit file, such as an SDD.

    Example: pcli prob summer.pc 'temp > 25 or sky = "light rain"'
    """
    path, (formula, *extra) = split_off_circuit(words, len(words) == 1 and not _is_file(words[0]))
    if extra:
        raise click.UsageError("Put the formula in quotes, as one argument.")
    is_file = _is_file(formula) or not any(mark in formula for mark in " =<>(≤≥≠")
    inputs = loaded({"p": CircuitSource(path), "formula": CircuitSource(formula) if is_file else formula})
    write_number(pcli.prob(**inputs, log=log, given=given), as_json, output, query="prob")


@command("expect")
@circuits("p", "f")
@click.argument("rows", metavar="[DATA]", type=TABLE, required=False)
@click.option("--data", type=TABLE, help="The same as DATA.")
@click.option("--order", type=click.IntRange(min=1), default=1, show_default=True, metavar="K")
@given_option
@unknown_option
@table_options
@json_option
@output_option
def expect(
    p: Circuit,
    f: Circuit,
    rows: str | None,
    data: str | None,
    order: int,
    given: str | None,
    unknown: Unknown,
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
    if rows or data:
        expectations = RowExpectations(p, f, order, given)
        blocks = expectations.at(read_rows(rows or data, expectations.variables, table, unknown, Gaps(optional=True)))
        write((number_lines(values, log=False) for values in blocks), output)
    else:
        write_number(pcli.expect(p, f, order, given), as_json, output, query="expect")


class TakesExpression(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """An expression may start with a minus sign. A space before it keeps it from being read as options."""
        return super().parse_args(
            ctx, [" " + arg if re.fullmatch(r"-[^-].*", arg) and arg not in ("-o", "-q", "-h") else arg for arg in args]
        )


@command("query", TakesExpression)
@click.argument("expression")
@click.argument("bindings", metavar="NAME=FILE…", nargs=-1)
@click.option(
    "--explain", is_flag=True, help="Print the pipeline, what its inputs need and its cost. Works without files."
)
@given_option
@json_option
@circuit_output
def query(
    expression: str,
    bindings: tuple[str, ...],
    explain: bool,
    given: str | None,
    as_json: bool,
    output: str,
    format: str | None,
) -> None:
    """Work out any expression in circuits.

    It may use + - * / **, log, exp, support and integral. The circuits are taken as they are.
    A result that is a circuit is written like an operation's.

    Example: pcli query 'integral((p - q) * log(p / q))' p=summer.pc q=winter.pc
    """
    expression, paths = (
        expression.strip(),
        {name: CircuitSource(path) for name, _, path in (binding.partition("=") for binding in bindings)},
    )
    if len(paths) < len(bindings) or not all(paths.values()):
        raise click.UsageError("Each circuit is given once, as NAME=FILE.")
    if not (parse(expression).is_number or explain):
        circuit_format(output, format)
    if explain:
        write_line(printable(pcli.explain(expression, loaded(paths))), output)
    elif isinstance(result := pcli.query(expression, loaded(paths), given), Circuit):
        write_circuit(result, output, format)
    else:
        write_number(result, as_json, output, query=expression)
