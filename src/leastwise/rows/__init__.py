"""Numeric rows, wherever they live, and the mergeable summaries that learners take of them."""

RECORDS = {"Sparse": "matrix", "Moments": "moments", "ColumnMoments": "column_moments"}
