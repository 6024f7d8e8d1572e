"""What is drawn along a variable: *atoms*, which have a probability each, and the rest, which has a density.

The atoms are a categorical variable's states, every value of a column of few steps, or else a column's points.
"""

import math
from collections.abc import Sequence
from datetime import timezone
from typing import Any, NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.leaves.domains import Domain
from pcli.leaves.variables import Variable
from pcli.pictures.bins import Bins, even_edges
from pcli.pictures.marginals import Marginals
from pcli.runtime.notes import printable

MAX_STATES = 20  # or steps that are drawn one by one: more would be crowded
MAX_LABEL = 16  # characters of a state, and of all the states that lie level under a panel
POINT_ROOM = 0.07  # of the range, by eye
TICKS = 5  # about as many as fit under a panel
SECONDS_A_DAY = 86_400


class Places(NamedTuple):
    """Some of a variable's values, as one model has them."""

    at: Array  # (places,): where they are drawn
    query: Array | Bins  # what `Marginals.density` takes for them
    widths: Array  # (places,): what its answer is divided by, to be a density
    room: float = 0.0  # the width of the picture that each atom has to itself


class Axis(NamedTuple):
    """A variable, and the range over which it is drawn."""

    variable: Variable
    limits: tuple[float, float]

    @staticmethod
    def of(variable: Variable, marginals: Sequence[Marginals]) -> "Axis":
        if not variable.is_real:
            return Axis(variable, (0, min(len(variable.states), MAX_STATES) - 1))
        lows, highs = zip(*(marginal.span(variable.name) for marginal in marginals))
        return Axis(variable, (min(lows), max(highs)))

    def view(self, marginals: Sequence[Marginals]) -> tuple[float, float]:
        """The limits, with room for the atoms at the ends."""
        low, high = self.limits
        every_atoms = [self.atoms(marginal) for marginal in marginals]
        room = max((atoms.room for atoms in every_atoms if atoms), default=0.0)
        margin = room / 2 if low < high or not self.variable.is_real else 2 * room  # a constant is no wall
        return low - margin, high + margin

    def atoms(self, marginal: Marginals) -> Places | None:
        if not self.variable.is_real:
            own = dict(marginal.circuit.variables)[self.variable.name]
            shown = self.variable.states[:MAX_STATES]
            positions = np.array([own.index(state) if state in own else -1 for state in shown])
            return Places(np.arange(len(shown)), positions, np.ones(len(shown)), room=1.0)
        domain = marginal.domain(self.variable.name)
        low, high = self._within(domain)
        if domain.step and self._has_few_steps(domain):
            values = domain.recorded(np.arange(low, high + domain.step / 2, domain.step))
            room = domain.step
        else:
            values = np.array([point for point in domain.points if low <= point <= high])
            room = POINT_ROOM * (self.limits[1] - self.limits[0]) or 1.0
        return Places(values, Bins.of_cells(domain, values), np.ones(len(values)), room) if len(values) else None

    def rest(self, marginal: Marginals, most: int) -> Places | None:
        """At most so many places. Where there are cells they are bins, so that no spike is hit or missed by chance."""
        name = self.variable.name
        domain = marginal.domain(name)
        if not self.variable.is_real or self._has_few_steps(domain) or marginal.has_only_points(name):
            return None
        if domain.step is None and not domain.points:
            values = np.linspace(*self._within(domain), most)
            return Places(values, values, np.ones(most))
        edges = even_edges(domain, self._within(domain), most)
        bins = Bins.between(domain, edges)
        kept = bins.widths > 0  # a bin may be a point's cell and no more
        centres = (edges[:-1] + edges[1:]) / 2
        return Places(centres[kept], bins._replace(members=bins.members[:, kept]), bins.widths[kept])

    def edges(self, marginal: Marginals, most: int) -> Array:
        """The (bins + 1,) edges of a histogram of the rest."""
        domain = marginal.domain(self.variable.name)
        return even_edges(domain, self._within(domain), most)

    def _within(self, domain: Domain) -> tuple[float, float]:
        """The limits as one model records them."""
        low, high = domain.recorded(np.array(self.limits))
        return float(low), float(high)

    def _has_few_steps(self, domain: Domain) -> bool:
        low, high = self.limits
        return domain.step is not None and high - low < MAX_STATES * domain.step

    def label(self, axis: Any, outer: bool) -> None:
        """Put ticks on a matplotlib axis. Only a panel at the figure's edge shows names."""
        variable = self.variable
        domain = variable.domain
        low, high = self.limits
        if not variable.is_real:
            labels = [_shortened(printable(state)) for state in variable.states[:MAX_STATES]]
            _set_ticks(axis, np.arange(len(labels)), labels)
        elif self._has_few_steps(domain) or low == high:
            values = domain.recorded(np.arange(low, high + (domain.step or 1) / 2, domain.step or 1))
            ticks = values[:: math.ceil(len(values) / TICKS)]
            _set_ticks(axis, ticks, domain.spell(ticks))
        elif domain.dates:
            _set_ticks(axis, *_round_dates(domain, low, high))
        axis.set_tick_params(label1On=outer)
        axis.set_label_text(printable(variable.name) if outer else "")


def _round_dates(domain: Domain, low: float, high: float) -> tuple[Array, list[str]]:
    """(ticks,) starts of years, months, days or hours in the column's time zone, and their labels."""
    import matplotlib.dates

    dates: Any = matplotlib.dates  # which has no annotations
    assert domain.spelling is not None
    zone = timezone(domain.spelling.offset)
    a_day = 1 if domain.date_unit == "days" else SECONDS_A_DAY  # matplotlib too counts from 1970, in days
    try:
        ends = dates.num2date([low / a_day, high / a_day], zone)
        days = dates.AutoDateLocator(zone, minticks=3, maxticks=TICKS + 2).tick_values(*ends)
        moments = dates.num2date(days, zone)
    except (ValueError, OverflowError):  # beyond the years 1 to 9999
        return np.array([low, high]), domain.spell(np.array([low, high]))
    labels = [moment.replace(tzinfo=None).isoformat(" ") for moment in moments]
    for needless in (":00", " 00:00"):  # the seconds, and then the time
        if all(label.endswith(needless) for label in labels):
            labels = [label.removesuffix(needless) for label in labels]
    return np.asarray(days) * a_day, labels


def _set_ticks(axis: Any, ticks: Array, labels: list[str]) -> None:
    crowded = axis.axis_name == "x" and len(labels) * max(map(len, labels), default=0) > MAX_LABEL
    slant = {"rotation": 45, "ha": "right"} if crowded else {}
    axis.set_ticks(ticks, labels, **slant)


def _shortened(label: str) -> str:
    return label if len(label) <= MAX_LABEL else label[: MAX_LABEL - 1] + "…"
