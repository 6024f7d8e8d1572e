"""The family of leaves over several real variables. Only this package knows how they are encoded.

`family` is its face. Read the rest from the bottom up:

- functions: `student` is the base density, and `quadratics` and `products` are polynomials and their means;
- leaves: a `stack` holds those of one form, either `densities` or `derived`, `stacked` keeps stacks of many
  forms in one order, and `storage` packs them for files;
- rows: `conditionals` of densities, through `factors`, give `reading` its values with gaps, and `filling` and
  `moments` fill those;
- operations: `algebra`, `sections` and `transforms`, with `single` for the way to and from leaves on one variable.
"""
