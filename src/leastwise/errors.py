"""The mistakes that a user can put right. The command line shows them without a traceback."""


class DataError(ValueError):
    """A file, table or array cannot be used as it is. The message says what to change."""


class UsageError(ValueError):
    """An option or parameter has a value that is not allowed."""
