"""Errors that a user can act on. The CLI and HTTP show their message, never a traceback."""


class StreamRulesError(Exception):
    """The base of every error whose message is written for users."""


class BadInput(StreamRulesError, ValueError):
    """An option, file or request is wrong; the message names the cause and the place."""
