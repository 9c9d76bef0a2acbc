"""What every use of pyHanko needs: an event loop of its own, and no noise on the terminal."""

import asyncio
import logging
import warnings
from collections.abc import Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from cryptography.utils import CryptographyDeprecationWarning

T = TypeVar("T")


def complete(work: Coroutine[Any, Any, T]) -> T:
    """Run pyHanko's coroutine in another thread, since a notebook's thread already runs a loop."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, work).result()


@contextmanager
def quiet() -> Iterator[None]:
    """pyHanko warns about DSA when it is imported, and logs a traceback for each fault that we report."""
    loggers = [logging.getLogger(name) for name in ("pyhanko", "pyhanko_certvalidator")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.CRITICAL)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", CryptographyDeprecationWarning)
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
