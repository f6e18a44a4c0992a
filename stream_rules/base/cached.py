"""A property that is worked out once for each instance."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class cached_property(Generic[T]):
    """Two threads may both work it out.

    In Python 3.11, that of functools holds one lock for all instances of a class, so a small tick
    or a lookup would wait while a rerun, or another shop, indexes a large table.
    """

    def __init__(self, work_out: Callable[[Any], T]) -> None:
        self._work_out, self.__doc__ = work_out, work_out.__doc__

    def __get__(self, instance: Any, _: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value: T = vars(instance).setdefault(self._work_out.__name__, self._work_out(instance))
        return value
