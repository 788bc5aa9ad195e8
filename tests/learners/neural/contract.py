_RANDOM_ORDER = (
    "a row of weight k takes one step k times as long, where k copies take k steps at random times; "
    "the objective is weighted alike, but the random path towards its minimum differs"
)
_SINGLE_PRECISION = (
    "a network is trained in float32, where k·x and a sum of k copies of x round differently by about "
    "1e-7, which is this check's tolerance; test_networks.py holds the equality to 1e-4"
)
_QUICK_NETWORK = {"hidden_layer_sizes": (20,), "learning_rate_init": 0.02, "max_iter": 60, "tol": None}

SETTINGS = {
    "MLPClassifier": _QUICK_NETWORK,
    "MLPRegressor": _QUICK_NETWORK,
    # With a penalty the minimum is unique, even for the checks' wide or separable tables.
    "GradientDescentClassifier": {"alpha": 0.01},
    "GradientDescentRegressor": {"alpha": 0.01},
}
EXPECTED_FAILURES = {
    method + task: {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    for method, reason in (("SGD", _RANDOM_ORDER), ("MLP", _SINGLE_PRECISION))
    for task in ("Classifier", "Regressor")
}
