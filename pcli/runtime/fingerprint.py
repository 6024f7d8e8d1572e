"""Tells installations of pcli apart, also those that bear one version number."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def fingerprint() -> str:
    """A digest of the package's source, wherever that lies."""
    digest = hashlib.sha256()
    for file in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()
