"""A model with known equations in place of a fitted one, so that every answer can be worked out by hand."""

from dataclasses import replace
from operator import attrgetter

import equinox as eqx
import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm

from lmos import LatentMoS
from lmos.data.learning import learn_schema
from lmos.data.options import TableOptions
from lmos.model.statespace.block import Block
from lmos.model.statespace.clock import Clock
from lmos.model.statespace.model import StateSpaceModel
from lmos.model.statespace.spec import BlockSpec, Shape, StateSpaceSpec
from lmos.model.statespace.system import System
from lmos.storage import Fitted


class Spring:
    """One plane. `x` and `v` read its two axes, `u` and `w` push it, and `dose` kicks it."""

    A = np.array([[-0.5, -2.0], [2.0, -0.5]])
    B = np.array([[0.0, 0.5, 1.0], [-2.0, 0.0, 0.0]])
    inputs = ("u", "w", "dose")

    def __init__(self):
        self.state = np.zeros(2)

    def step(self, elapsed, u=0.0, w=0.0, dose=0.0):
        factor = expm(self.A * elapsed)
        push = np.linalg.solve(self.A, (factor - np.eye(2)) @ self.B[:, :2] @ [u, w])
        self.state = factor @ (self.state + self.B[:, 2] * dose) + push
        return self.readings

    @property
    def readings(self):
        return {"x": 60 + 0.5 * self.state[0], "v": 1000 * self.state[1]}

    @classmethod
    def log(cls, rows=60, seed=0):
        rng, spring, lines, time = np.random.default_rng(seed), cls(), [], 0.0
        for _ in range(rows):
            given = {"u": rng.normal(), "w": 1 + rng.normal(), "dose": float(rng.random() < 0.1)}
            spring.step(0, dose=given["dose"])
            lines.append({"t": time} | {k: v for k, v in spring.readings.items() if rng.random() < 0.7} | given)
            spring.step(gap := rng.choice([0.1, 0.1, 0.1, 0.35]), given["u"], given["w"])
            time = round(time + gap, 6)
        return pd.DataFrame(lines)[["t", "x", "v", *cls.inputs]]

    @classmethod
    def model(cls, table=None, **options):
        table = cls.log() if table is None else table
        schema, _ = learn_schema(table, TableOptions(time="t", inputs=["u", "w"], impulses=["dose"], **options))
        (centre, scale), (means, sizes) = (
            np.array([[each.centre, each.scale] for each in part]).T
            for part in ([each.standard for each in schema.channels], schema.inputs)
        )
        rest, rows = -np.linalg.solve(cls.A, cls.B @ means), np.diag([0.5, 1000] / scale)
        weights = {
            "flow.frequency": np.array([2.0]),
            "flow.log_decay": np.log([0.5]),
            "flow.log_noise": np.array([-9.0]),
            "flow.drive": cls.B * sizes,
            "decoder.rows": rows,
            "decoder.offset": rows @ rest + ([60, 0] - centre) / scale,
            "decoder.log_noise": np.full(2, -8.0),
        }
        spec = BlockSpec((0, 1), (2,), Clock(), Shape(channels=2, inputs=3, planes=1))
        system = eqx.tree_at(attrgetter(*weights), System(spec.linear), tuple(weights.values()))
        block = replace(Block.blank(spec), linear=system, tolerance=np.full(2, 10.0))
        model = LatentMoS()
        model.fitted_ = Fitted({}, "default", schema, StateSpaceModel(StateSpaceSpec((spec,)), blocks=[block]))
        return model


@pytest.fixture(scope="session")
def spring():
    return Spring


@pytest.fixture(scope="session")
def model():
    return Spring.model()
