"""Why a file cannot be read or written. Messages start with the file, and its line or key."""


class FormatError(ValueError):
    """The file is malformed, or cannot be opened."""


class TooLarge(FormatError):
    """The file is past a stated limit."""


class CannotHold(FormatError):
    """The format has no way to write this circuit."""
