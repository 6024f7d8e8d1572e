"""The leaves: tables on categorical variables, products of flows on real ones, and joint leaves on several of those."""
