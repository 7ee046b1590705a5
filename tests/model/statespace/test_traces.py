import numpy as np
import pytest

from lmos.model.statespace import traces
from lmos.model.statespace.planes import Spin
from lmos.model.statespace.programs import program


@pytest.fixture
def fresh_program(tmp_path, monkeypatch):
    """Makes the same program anew, as another process would, and lists the times that its body was traced."""
    monkeypatch.setattr(traces, "_folder", tmp_path)
    traced = []

    def turn(spin, planes, *, times):
        traced.append(times)
        return {"spin": Spin(spin.factor**times), "planes": spin(planes)}

    return lambda: program(turn, static=["times"]), traced


def test_a_kept_trace_gives_the_same_answer_and_is_used_for_the_same_call_only(fresh_program):
    make, traced = fresh_program
    for times, size in [(2, 3), (2, 3), (3, 3), (2, 4)]:
        found = make()(Spin(np.full(size, 2j)), np.ones(size), times=times)
        np.testing.assert_allclose([found["spin"].factor, found["planes"]], np.outer([2j**times, 2j], np.ones(size)))
    assert traced == [2, 3, 2]


def test_a_damaged_trace_or_a_new_release_is_traced_again(fresh_program, tmp_path, monkeypatch):
    make, traced = fresh_program
    make()(Spin(np.ones(1)), np.ones(1), times=2)
    next(tmp_path.iterdir()).write_bytes(b"")
    make()(Spin(np.ones(1)), np.ones(1), times=2)
    monkeypatch.setattr(traces, "_versions", lambda: ("another",))
    make()(Spin(np.ones(1)), np.ones(1), times=2)
    assert len(traced) == 3
