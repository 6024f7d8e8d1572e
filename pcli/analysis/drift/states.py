"""Finds how one categorical column changed: labels that one table lacks, and the shares of the others."""

from collections.abc import Iterator

import numpy as np

from pcli.analysis.drift.finding import Finding, counted
from pcli.analysis.drift.significance import FOR_COLUMNS, LOG_LEVEL, Counts
from pcli.arrays.ragged import Array
from pcli.leaves.variables import Variable, listing

MOST_NAMED = 4  # labels in a sentence


class _Groups:
    """The tests of a column: each label with rows enough, and all the rarer ones as one."""

    def __init__(self, a: Array, b: Array, columns: int) -> None:
        """From (states,) counts, in one of so many columns."""
        states = Counts(a, b, int(a.sum()), int(b.sum()))
        is_common = states.could_tell()
        common = np.flatnonzero(is_common)
        rare = np.flatnonzero(~is_common & (a + b > 0))
        self.members = [*common[:, None], rare]  # the (states,) of each group
        self.counts = Counts(np.r_[a[common], a[rare].sum()], np.r_[b[common], b[rare].sum()], states.of_a, states.of_b)
        tests = self.counts.could_tell()
        self.log_p = np.where(tests, FOR_COLUMNS.adjusted(self.counts.log_p(), columns * max(1, tests.sum())), 0.0)


def state_findings(variable: Variable, a: Array, b: Array, columns: int) -> Iterator[Finding]:
    """From (states,) counts. Labels that are found in only one table are then left out, as they dilute all others."""
    groups = _Groups(a, b, columns)
    explained = np.zeros(len(a), bool)
    for table, own, others, sign in (("B", b, a, 1), ("A", a, b, -1)):
        has_more = (groups.log_p <= LOG_LEVEL) & (sign * groups.counts.rise > 0)
        is_alone = (own > 0) & (others == 0)
        found = [
            at
            for at, members in enumerate(groups.members)
            if has_more[at] and 2 * own[members] @ is_alone[members] > (a + b)[members].sum()
        ]
        if found:
            states = np.concatenate([groups.members[at] for at in found])
            states = states[is_alone[states]]
            explained[states] = True
            counts = Counts(a[states].sum(keepdims=True), b[states].sum(keepdims=True), int(a.sum()), int(b.sum()))
            text = f"{variable.name}: only {table} has {_labels(variable, states, own)}, {counted(counts, 0)}"
            yield Finding("states", (variable.name,), groups.log_p[found].min(), text)
    if explained.any():
        groups = _Groups(np.where(explained, 0, a), np.where(explained, 0, b), columns)
    if groups.log_p.min() < 0:
        among = "among the other labels, " if explained.any() else ""
        text = f"{variable.name}: {among}{_shares(variable, groups, a + b)}"
        yield Finding("values", (variable.name,), groups.log_p.min(), text)


def _shares(variable: Variable, groups: _Groups, uses: Array) -> str:
    """The most telling group, and the one that moved most tellingly the other way. `uses` is (states,)."""
    rises = groups.counts.rise > 0
    best = int(groups.log_p.argmin())
    members = groups.members[best]
    labels = _labels(variable, members, uses)
    subject = f"{labels} is" if len(members) == 1 else f"rare labels ({labels}) are"
    direction, opposite = ("more", "less") if rises[best] else ("less", "more")
    text = f"{subject} {direction} common in B, {counted(groups.counts, best)}"
    of_others = np.where(rises == rises[best], 0.0, groups.log_p)
    if of_others.min() <= LOG_LEVEL:
        text += f", and {_labels(variable, groups.members[of_others.argmin()], uses)} {opposite}"
    return text


def _labels(variable: Variable, states: Array, uses: Array) -> str:
    """Some (chosen,) states, the commonest first by the (states,) uses."""
    commonest_first = states[np.argsort(-uses[states], kind="stable")]
    return listing((repr(variable.states[state]) for state in commonest_first), MOST_NAMED)
