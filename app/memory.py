"""Tunes the garbage collector and the allocator of a process that runs a pipeline."""

import atexit
import ctypes
import gc
import platform

M_ARENA_MAX = -8  # in glibc's malloc.h


def configure_memory() -> None:
    gc.set_threshold(20_000)  # the default would traverse all of Beam's objects many times a second
    atexit.register(gc.freeze)  # or the interpreter's shutdown traverses and frees all of those objects
    # Each clip is decoded by new threads, and each thread's malloc arena would retain its freed frames.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
