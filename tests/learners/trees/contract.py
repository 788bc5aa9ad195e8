_FORESTS = ["RandomForestClassifier", "RandomForestRegressor"]
_BOOTSTRAP = "weights are chances in a bootstrap of n draws, so repeated rows agree only in expectation"

SETTINGS = {name: {"n_estimators": 8} for name in _FORESTS}
EXPECTED_FAILURES = {
    name: {f"check_sample_weight_equivalence_on_{kind}_data": _BOOTSTRAP for kind in ("dense", "sparse")}
    for name in _FORESTS
}
