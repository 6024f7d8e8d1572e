"""Products of factors, and the one compiler that makes circuits of them: networks, CNFs, formulas, restructuring."""
