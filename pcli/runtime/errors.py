"""The ways a request can fail, each with its exit status."""


class PcliError(Exception):
    """A failure whose message is written for the user."""

    status = 1


class BadInput(PcliError, ValueError):
    """A malformed file or argument, or a failed read or write."""


class NotTractable(PcliError):
    """The request is intractable or undefined for these circuits."""

    status = 3


class OverLimit(PcliError):
    """The request would need more edges or memory than the limits allow."""

    status = 4
