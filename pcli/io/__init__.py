"""Loading and saving. This is the only part of pcli that sees the file formats."""
