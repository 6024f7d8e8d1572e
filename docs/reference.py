"""Rewrites the reference in python.md from the signatures and docstrings: `python docs/reference.py`."""

import ast
import importlib
import inspect
from pathlib import Path

import pcli
from pcli.api import TOPICS

PAGE = Path(__file__).with_name("python.md")
MARK = "<!-- docs/reference.py writes the rest of this page. -->"


def signature(name: str, value: object) -> str:
    """As the source spells it, which keeps the names of the type aliases."""
    (definition,) = ast.parse(inspect.getsource(value)).body
    if isinstance(definition, ast.FunctionDef):
        return f"{name}({ast.unparse(definition.args)}) -> {ast.unparse(definition.returns)}"
    return f"class {name}"


def entry(name: str) -> str:
    value = getattr(pcli, name)
    return f"#### {name}\n\n`{signature(name, value)}`\n\n{inspect.getdoc(value)}"


def page() -> str:
    introduction, _ = PAGE.read_text(encoding="utf-8").split(MARK)
    parts = [introduction + MARK]
    for module, names in TOPICS.items():
        topic = module.rpartition(".")[2].capitalize()
        summary = inspect.getdoc(importlib.import_module(module)).splitlines()[0]
        parts.append(f"### {topic}\n\n{summary}")
        parts += map(entry, names.split())
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
