"""The family of leaves on one real variable. Only this package knows how they are encoded."""
