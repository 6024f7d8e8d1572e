"""The two small languages: logical formulas over variables, and expressions in circuits."""
