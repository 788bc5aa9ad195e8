# One of scikit-learn's checks has only three rows in each class.
SETTINGS = {"LogisticRegressionCV": {"cv": 3}}
