import pytest

from lmos.bench import process


@pytest.fixture
def in_process(monkeypatch):
    """Spares each job the start of a process, and lists the functions that were called."""
    calls = []

    def call(function):
        calls.append(function)
        try:
            return function()
        except Exception as error:
            raise process.Failure(str(error)) from error

    monkeypatch.setattr(process, "call", call)
    return calls
