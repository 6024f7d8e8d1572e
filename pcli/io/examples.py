"""The sample circuits and tables that the help and the manual use."""

from pathlib import Path

from pcli.io.streams import Path as PathLike
from pcli.io.streams import replacing
from pcli.runtime.errors import BadInput


def examples(folder: PathLike | None = None) -> Path:
    """The folder that holds the samples. Given a folder, they are first copied there; files that it has are kept."""
    source = _installed_samples()
    if folder is None:
        return source
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"{folder}: cannot be made: {error.strerror}") from None
    for sample in source.iterdir():
        copy = Path(folder, sample.name)
        if not copy.exists():
            with replacing(copy) as stream:
                stream.write(sample.read_bytes())
    return Path(folder)


def _installed_samples() -> Path:
    """They lie beside the package in a checkout, and inside it in a wheel."""
    package = Path(__file__).parents[1]
    in_checkout = package.parent / "sample_circuits"
    return in_checkout if (in_checkout / "summer.pc").exists() else package / "sample_circuits"
