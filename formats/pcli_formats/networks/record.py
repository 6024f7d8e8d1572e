"""A network as its file states it: the product of some tables, on the assignments that satisfy some clauses."""

from typing import NamedTuple

from pcli_formats.record import Array
from pcli_formats.variables import Variable

MAX_SCOPE = 30  # variables in a table: a judgement, since as many Boolean ones take 8 GiB
ROW_TOLERANCE = 1e-3  # on the sum of a row of probabilities: a judgement, with room for entries of four digits


class Table(NamedTuple):
    scope: tuple[int, ...]  # variables, from 0; a conditional table has its child last
    logs: Array  # natural ones, -inf for 0, with one axis for each variable of the scope


class NetworkRecord(NamedTuple):
    variables: list[Variable]
    tables: list[Table]
    clauses: list[tuple[int, ...]]  # of DIMACS literals: signed variables, from 1. No variable is twice in a clause
