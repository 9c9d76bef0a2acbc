"""Keys of the random streams. Part of the sampler's version: a change here breaks every replay."""

import hashlib

import rfc8785


def stream_key(*parts: str | int) -> int:
    """A 128-bit key; different parts give independent streams."""
    return int.from_bytes(hashlib.sha256(rfc8785.dumps(list(parts))).digest()[:16], "big")
