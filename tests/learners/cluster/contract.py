_DRAWN = "Seeds are drawn from the rows, so repeating rows changes the draws (not the objective)."
_WEIGHTS = {f"check_sample_weight_equivalence_on_{kind}_data": _DRAWN for kind in ("dense", "sparse")}

SETTINGS = {"KMeans": {"n_clusters": 3}, "MiniBatchKMeans": {"n_clusters": 3}}
EXPECTED_FAILURES = {"KMeans": _WEIGHTS, "MiniBatchKMeans": _WEIGHTS}
