"""Files to plain arrays and back. This package knows the formats, and nothing of what circuits compute."""
