import json

import jax
import numpy as np

from lmos.baselines.latent_mos import FittedPaper, Paper, layout_of, series_of
from lmos.baselines.neural.latent_ode import LatentOde
from lmos.baselines.neural.method import Fitted, initialise
from lmos.bench import inspection
from lmos.bench.protocol import Problem
from lmos.bench.trial import INSPECTED
from lmos.datasets import dataset
from lmos.model.paper.model import PaperModel
from lmos.training.paper import specify

PROBLEM = Problem.of(dataset("spiral"), "complete")
QUESTION = PROBLEM.question(INSPECTED)


def test_the_principal_plane_undoes_an_embedding():
    angle = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    ellipse = np.column_stack([2 * np.cos(angle), np.sin(angle)])
    frame = np.linalg.qr(np.random.default_rng(0).normal(size=(7, 2))).Q
    found = inspection.principal_plane(5 + ellipse[None] @ frame.T)
    np.testing.assert_allclose(np.abs(found[0]), np.abs(ellipse) / 2, atol=1e-12)


def test_a_level_that_only_rotates_keeps_its_norm():
    settings, train = Paper(4, levels=(1,), experts=("rotation",), encoder="parallel"), PROBLEM.train
    spec = specify(series_of(train.time, train.values), layout_of(train), settings)
    paths = FittedPaper(PaperModel(spec, key=jax.random.key(0)), train.time).latent(QUESTION.given[:2])
    assert paths.shape == (2, 60, 4)
    assert np.ptp(np.linalg.norm(paths, axis=2), axis=1).max() < 1e-4 < np.ptp(paths, axis=1).max()


def test_a_latent_odes_paths_are_kept():
    predictor = Fitted(initialise(LatentOde(latent_size=2, width=2), 2, jax.random.key(0)), ("fill",))
    kept = json.loads(inspection.latent_ode_curves(predictor, QUESTION, QUESTION.truth))
    np.testing.assert_allclose(kept["curve"], QUESTION.truth[0], atol=1e-3)
    assert np.shape(kept["latent"]) == (3, 60, 2)
    assert np.abs(kept["latent"]).max() == 1
