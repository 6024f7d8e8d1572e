"""The command line. A command reads, calls the library once, and writes."""
