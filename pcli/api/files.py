"""Circuits to and from files."""

from pcli.io.circuits import from_sklearn, load
from pcli.io.examples import examples
from pcli.io.saving import convert, save

__all__ = ["convert", "examples", "from_sklearn", "load", "save"]
