"""The error that means "fix your input", as opposed to a fault in the library."""


class InputError(ValueError):
    """A file, run folder or setting cannot be used. The message says why, for a person."""
