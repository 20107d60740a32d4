"""Errors whose message is safe and useful to show to whoever caused them."""


class SekishoError(Exception):
    """The base of every expected failure. The message names the cause and holds no secret."""


class Invalid(SekishoError, ValueError):
    """The input is wrong, and sending it again will not help."""


class NotFound(SekishoError):
    """The named thing does not exist, or is not the caller's to see."""


class Conflict(SekishoError):
    """The request is well formed, but the current state does not allow it."""


class Unavailable(SekishoError):
    """Something we depend on failed. A write that raised this may still have happened."""
