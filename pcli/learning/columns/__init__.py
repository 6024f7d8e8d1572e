"""What is learned of each column by itself, and of columns that determine each other, before any circuit is."""
