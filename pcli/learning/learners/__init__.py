"""The learners, each a table in and a circuit out, and the structures that they build."""
