"""Checks the keywords that the entropies and divergences share."""

from pcli.api.arguments import Condition, as_condition, as_flag, as_seed, as_whole, optional
from pcli.io.streams import Path
from pcli.operations.restructuring import is_restructuring
from pcli.queries.measure import Options


def as_options(
    raw: bool,
    restricted: bool,
    bits: bool,
    given: Condition | None,
    estimate: int | None,
    seed: int,
    evidence: Path | None,
) -> Options:
    return Options(
        raw=as_flag(raw, "raw"),
        restricted=as_flag(restricted, "restricted"),
        bits=as_flag(bits, "bits"),
        given=as_condition(given, evidence),
        estimate=optional(as_whole, estimate, "estimate"),
        seed=as_seed(seed),
        restructure=is_restructuring(),
    )


def as_sampling(given: Condition | None, estimate: int | None, seed: int, evidence: Path | None) -> Options:
    """Those of the keywords that expectations take too."""
    return as_options(False, False, False, given, estimate, seed, evidence)
