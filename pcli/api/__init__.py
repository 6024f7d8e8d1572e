"""The public functions, by topic. Only here do paths, frames and mappings become circuits and arrays."""

# Each public name, under the module that is imported when it is first used.
TOPICS = {
    "pcli.api.types": "Circuit Variable Verdict Real Estimate TableOptions PcliError BadInput NotTractable OverLimit",
    "pcli.api.leaves": "categorical indicator gaussian uniform_density polynomial flow",
    "pcli.api.files": "load save loads dumps convert from_sklearn examples",
    "pcli.api.inspection": "info check",
    "pcli.api.operations": "sum multiply power divide log exp support uniform normalize marginalize condition "
    "transform rename restructure",
    "pcli.api.entropies": "entropy cross_entropy renyi_entropy mutual_information",
    "pcli.api.divergences": "kld renyi_divergence squared_hellinger chi_squared itakura_saito cauchy_schwarz "
    "squared_loss matrix",
    "pcli.api.expectations": "integrate moment prob expect query explain",
    "pcli.api.tables": "eval sample map impute predict expect_rows",
    "pcli.api.marginals": "marginals",
    "pcli.api.learning": "learn",
    "pcli.api.compare": "compare",
    "pcli.api.outliers": "outliers",
    "pcli.api.pictures": "plot draw",
    "pcli.api.running": "limits cluster",
}
