"""The family of leaves on one real variable. Only this package knows how they are encoded.

`family` is its face. Read the rest from the bottom up:

- functions: `splines` of `bins`, `bases` and `polynomials` make up `flows`;
- leaves: `parts` make up `encoding`, which `storage` packs for files, `transforms` moves to another variable, and
  `sharing` puts after one spline;
- values: `values` for any leaf, `reading` with `kernels` for blocks of rows, `roots` for signs and poles, `forms` for
  simple leaves;
- integrals: `integrals`, which has closed forms for `gaussians`, asks `tails`, and falls back on `quadrature` over
  `panels`, whose rounding `noise` bounds;
- on linear splines, between whose knots lie `segments`: `piecewise` adds up `bells`, and `overlaps` integrates many
  pairs at once;
- distributions: `modes`, `moments` and `drawing`.
"""
