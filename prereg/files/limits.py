"""Limits on what the kit reads, well above real use. docs/files.md states them for users."""

MIB = 2**20

PROTOCOL_BYTES = 4 * MIB
JSON_DEPTH = 64
JOURNAL_LINE_BYTES = MIB
PLANNED_ANSWERS = 20_000_000
PLANNED_CELLS = 500_000
