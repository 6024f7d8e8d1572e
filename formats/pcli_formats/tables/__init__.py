"""Tables as people save them, read in blocks. docs/tables.md states the rules."""
