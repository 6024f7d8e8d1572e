"""Functions of one variable: tables on categorical variables, products of flows on real ones."""
