"""Other tools' circuit and model files. docs/other-formats.md says how each is read."""
