"""Keeps a long-running process from holding on to memory that it has freed. Only glibc does."""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def return_large_arrays() -> None:
    """By default, freed arrays of up to 32 MB stay in each thread's own heap."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 4 << 20)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 24 << 20)


def return_free_pages() -> None:
    """Those in the middle of a heap, as a dropped cache leaves them."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
