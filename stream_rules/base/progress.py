"""How long work tells its caller how far it has come."""

from collections.abc import Callable

OnProgress = Callable[[str, int, int], None]  # what is being done, how much is done, of how much
