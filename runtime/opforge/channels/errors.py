"""Failures that are of two built-in kinds at once."""


class AuthenticationError(ConnectionError, PermissionError):
    """The two ends do not hold the same secret."""


class ProtocolError(ConnectionError, ValueError):
    """The peer's bytes make no sense, so the connection is lost."""
