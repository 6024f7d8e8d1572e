"""The family of leaves on one real variable. Only this package knows how they are encoded.

`family` is its face. Read the rest from the bottom up:

- functions: `splines`, `bases` and `polynomials` make up `flows`;
- leaves: `parts` make up `encoding`, which `storage` packs for files and `transforms` moves to another variable;
- values: `values` for any leaf, `reading` for blocks of rows, `roots` for signs and poles, `forms` for simple leaves;
- integrals: `integrals`, which asks `tails` and falls back on `quadrature` over `panels`;
- distributions: `modes`, `moments` and `drawing`.
"""
