from leastwise import LogisticRegression, Ridge

SETTINGS = {
    "SelfTrainingClassifier": {"estimator": LogisticRegression()},
    "SelfTrainingRegressor": {"estimator": Ridge()},
}
EXPECTED_FAILURES = {
    name: {"check_non_transformer_estimators_n_iter": "With no unlabelled row, the number of rounds is zero."}
    for name in SETTINGS
}
