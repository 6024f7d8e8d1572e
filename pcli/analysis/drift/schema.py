"""Finds the columns that only one table has, or that hold numbers in one and text in the other."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from pcli.analysis.drift.finding import Finding, counted
from pcli.analysis.drift.significance import FOR_KINDS, Counts
from pcli.io.outlines import Content, Outline


class Schema(NamedTuple):
    findings: list[Finding]
    left_out: list[str]  # the columns that cannot be compared
    categorical: list[str]  # those that A alone would pass off as numbers
    shared: list[str]  # all that are compared


def schema_of(a: Outline, b: Outline, ignored: Collection[str], declared: Collection[str]) -> Schema:
    """The user has `declared` the kinds of some columns, so a cell that contradicts one is an error."""
    findings = []
    for own, other, text in ((a, b, "dropped, only A has"), (b, a, "added, only B has")):
        skipped = {own.find(name) for name in ignored}
        for name in own.names:
            if name not in skipped and other.find(name) is None:
                findings.append(Finding("schema", (name,), -np.inf, f"{name}: {text} this column"))
    skipped = {a.find(name) for name in ignored}
    shared = [name for name in a.names if name not in skipped and b.find(name) is not None]
    settled = {a.find(name) for name in declared}
    categorical = []
    for name in shared:
        in_a = a.content(name)
        in_b = b.content(name)
        if name in settled or not (in_a.cells and in_b.cells) or bool(in_a.words) == bool(in_b.words):
            continue
        if not (in_a.are_codes and in_b.are_codes):
            findings.append(_changed_kind(name, in_a, in_b, len(shared)))
        elif in_b.words:
            categorical.append(name)
    left_out = [finding.columns[0] for finding in findings if finding.holds]
    return Schema(findings, left_out, categorical, [name for name in shared if name not in left_out])


def _changed_kind(name: str, a: Content, b: Content, columns: int) -> Finding:
    """Only one of the two has words. A few of them may be there by chance."""
    words = Counts(np.array([a.words]), np.array([b.words]), a.cells, b.cells)
    numeric, other = "AB" if b.words else "BA"
    text = f"{name}: numbers in {numeric}, but text such as {a.word or b.word!r} in {other}, {counted(words, 0)}"
    return Finding("schema", (name,), FOR_KINDS.adjusted(words.log_p(), columns).item(), text)
