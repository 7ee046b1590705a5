import json
import math

import numpy as np
import pytest

from lmos.errors import InputError
from lmos.training.settings import Settings


def test_values_become_plain_and_hashable():
    given = Settings(np.int64(6), levels=np.array([2, 5]), experts=["rotation * scaling"], use_clock=np.True_)
    plain = Settings(6, levels=(2, 5), experts=("rotation*scaling",), use_clock=True)
    assert hash(given) == hash(plain)
    assert json.dumps(vars(given)) == json.dumps(vars(plain))


def test_only_none_gives_way_to_a_default():
    merged = Settings(top_k=2, use_clock=False).over(Settings(latent_size=15, top_k=4, use_clock=True))
    assert merged == Settings(latent_size=15, top_k=2, use_clock=False)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("latent_size", value) for value in (1, 2.5, "15")],
        *[("top_k", value) for value in (0, True)],
        *[("levels", value) for value in (2, [], [2, 0], "2,5")],
        *[("experts", value) for value in ("rotation", [], [1], ["rotation"] * 2, ["rotation*"])],
        *[("knot_spacing", value) for value in (0, math.inf, math.nan, "1s")],
        ("encoder", "lstm"),
        ("loss", "mae"),
        ("use_clock", "yes"),
    ],
)
def test_a_bad_value_is_refused_by_name(name, value):
    with pytest.raises(InputError, match=name):
        Settings(**{name: value})


def test_each_level_needs_a_plane():
    with pytest.raises(InputError, match="two for each level"):
        Settings(latent_size=5, levels=(1, 2, 4))
