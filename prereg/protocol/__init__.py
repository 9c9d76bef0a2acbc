"""Read, validate and resolve a protocol into frozen dataclasses."""
