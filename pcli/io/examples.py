"""The sample circuits and tables that the help and the manual use."""

from pathlib import Path

from pcli.io import Path as PathLike
from pcli.io import replacing
from pcli.runtime.errors import BadInput


def examples(folder: PathLike | None = None) -> Path:
    """The folder that holds the samples. Given a folder, they are first copied there; files that it has are kept."""
    package = Path(__file__).parents[1]
    source = next(
        path
        for path in (package.parent / "sample_circuits", package / "sample_circuits")
        if (path / "summer.pc").exists()
    )
    if folder is None:
        return source
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"{folder}: cannot be made: {error.strerror}") from None
    for sample in source.iterdir():
        if not Path(folder, sample.name).exists():
            with replacing(Path(folder, sample.name)) as stream:
                stream.write(sample.read_bytes())
    return Path(folder)
