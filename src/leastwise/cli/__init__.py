"""The command line: arguments, progress and exit codes.

A module here that has a function of its own name is a command. All are imported for `--help`, so each
imports the workflow inside its function.
"""
