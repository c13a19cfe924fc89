"""Runs work that mostly waits for the network on several threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

THREADS = 32


def parallel_map(work: Callable[[T], R], items: Iterable[T]) -> dict[T, R]:
    """The result for each distinct item. The first failure is raised, and work that has not started is dropped."""
    unique = list(dict.fromkeys(items))
    pool = ThreadPoolExecutor(THREADS)
    try:
        return dict(zip(unique, pool.map(work, unique), strict=True))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
