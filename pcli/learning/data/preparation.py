"""From the rows as they were read to the rows that are learned: wild cells are set aside, and domains are found."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.data import reports
from pcli.learning.data.domains import find_domain, says_something, widened, with_points_of
from pcli.learning.data.options import ColumnOptions
from pcli.learning.data.spool import Pages
from pcli.learning.data.table import Table, require_rows
from pcli.learning.data.wild import Fences
from pcli.learning.settings import Settings
from pcli.leaves.domains import Domain
from pcli.leaves.variables import Variable, Variables
from pcli.runtime.errors import BadInput


def prepared_table(rows: Pages, valid: Pages | None, seed: int, options: ColumnOptions, settings: Settings) -> Table:
    """`Table.of` the same rows, with their domains and without their wild cells."""
    require_rows(rows, valid)
    preparation = _Preparation(rows.variables, rows.page(0), options, settings)
    if valid is None:
        (rows,) = preparation.of([rows])
    else:
        rows, valid = preparation.of([rows, valid])
    table = replace(Table.of(rows, seed, valid), options=options.typed())
    return table.spread_by_domains() if preparation.seeks_all else table


def prepared_together(tables: Sequence[Pages], options: ColumnOptions) -> list[Pages]:
    """Tables over the same variables, with the same domains and without their wild cells.

    All is decided on the pooled rows, so that it cannot itself be a difference between the tables.
    """
    firsts = [pages.page(0) for pages in tables if pages.sizes]
    if not firsts:
        return list(tables)
    return _Preparation(tables[0].variables, np.concatenate(firsts), options, Settings()).of(tables)


class _Preparation:
    """A sample of the rows proposes fences and domains. One pass over all rows then widens the domains to hold them."""

    def __init__(self, variables: Variables, sample: Array, options: ColumnOptions, settings: Settings) -> None:
        """The sample is (rows, variables), and is changed."""
        self._variables = variables
        self._options = options.on(variables)
        model = settings.init if settings.like is None else settings.like
        is_wanted = model is None or any(says_something(variable.domain) for variable in model.variables)
        self.seeks_all = is_wanted and not options.continuous  # else only the declared columns get domains
        self._shares = model is not None and self.seeks_all
        self._adds_points = settings.like is not None  # a refitted model has no leaves for new ones
        # Declared bounds vouch for all the values within them, and the others are errors.
        is_judged = [variable.is_real and variable.name not in self._options.bounds for variable in variables]
        self._fences = Fences.of(sample, np.array(is_judged))
        self._sample = self._fences.tamed(sample)
        self._sought = [at for at, variable in enumerate(variables) if self._is_sought(variable)]

    def of(self, tables: Sequence[Pages]) -> list[Pages]:
        domains = [Domain(dates=variable.domain.dates) for variable in self._variables]
        for at in self._sought:
            domains[at] = self._proposed(self._variables[at], self._sample[:, at])
        self._widen_by_all_rows(domains, tables)
        for at in self._sought:
            domains[at] = self._settled(self._variables[at], domains[at], self._sample[:, at])
        prepared = [pages.then(self._fences.tamed).with_domains(domains) for pages in tables]
        self._report(prepared[0].variables)
        return prepared

    def _is_sought(self, variable: Variable) -> bool:
        return variable.is_real and (self.seeks_all or variable.name in self._options.declared)

    def _proposed(self, variable: Variable, values: Array) -> Domain:
        """The model's domain or that of the (cells,) values, with what was declared."""
        step = self._options.step.get(variable.name)
        if self._shares and step in (None, variable.domain.step):
            domain = variable.domain
        else:
            domain = find_domain(values, Domain(step=step, dates=variable.domain.dates))
        if variable.name not in self._options.bounds:
            return domain
        low, high = self._options.bounds_of(variable)
        points = tuple(point for point in domain.points if low <= point <= high)
        return replace(domain, low=low, high=high, points=points, point_width=domain.point_width if points else 0.0)

    def _widen_by_all_rows(self, domains: list[Domain], tables: Sequence[Pages]) -> None:
        """This is the only pass over the rows, so it counts the wild cells too."""
        wild_counts = np.zeros(len(domains), np.int64)
        wild_examples = np.zeros(len(domains))
        for pages in tables:
            for rows in map(pages.page, range(len(pages.sizes))):
                wild_rows, wild_columns = np.nonzero(self._fences.wild(rows))
                np.add.at(wild_counts, wild_columns, 1)
                wild_examples[wild_columns] = rows[wild_rows, wild_columns]
                rows[wild_rows, wild_columns] = np.nan
                for at in self._sought:
                    domains[at] = widened(domains[at], rows[:, at])
        reports.note_wild(self._variables, wild_counts, wild_examples)

    def _settled(self, variable: Variable, domain: Domain, values: Array) -> Domain:
        """The domain that holds all rows, as it is stored. The sample's (cells,) values add points."""
        step = self._options.step.get(variable.name, domain.step)
        if domain.step != step:  # a value that is off the step was refused when it was read
            raise BadInput(
                f"the step {step:g} is too fine for float64, at values as large as those of {variable.name}."
            )
        if variable.name in self._options.bounds:
            domain = _with_bounds_on_step(domain)
        return with_points_of(domain, values) if self._adds_points else domain

    def _report(self, variables: Variables) -> None:
        reports.note_domains(variables)
        if self._shares:
            undeclared = [at for at in self._sought if variables[at].name not in self._options.declared]
            reports.note_widening([(self._variables[at], variables[at]) for at in undeclared])


def _with_bounds_on_step(domain: Domain) -> Domain:
    """A bound is a value that can be recorded, so one between two multiples moves inwards."""
    if domain.step is None:
        return domain
    ends = np.array([domain.low, domain.high])
    inwards = np.array([domain.step, -domain.step]) / 2
    moved = np.where(domain.has_cell(ends), ends, ends + inwards)
    low, high = Domain(step=domain.step).recorded(moved).tolist()
    return replace(domain, low=low, high=high)
