"""Losses, penalties, and the solvers that several learners share."""

RECORDS = {"Certificate": "certificate"}
