"""The exceptions that lmos raises on purpose."""


class InputError(ValueError):
    """A table, file or setting cannot be used. The message says what came, what was expected and the fix."""


class FitError(RuntimeError):
    """Training reached no model with finite answers."""
