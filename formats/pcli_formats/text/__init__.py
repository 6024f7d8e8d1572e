"""The hand-writable `.pc` format. docs/text-format.md is the specification."""
