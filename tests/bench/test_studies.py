import numpy as np
import pytest

from lmos.bench import process, studies
from lmos.bench.plan import Run
from lmos.bench.report import page


@pytest.fixture
def trials(monkeypatch):
    """The fits that were asked for. None is run."""
    asked = []

    def call(trial):
        asked.append(trial)
        return [cell._asdict() | {"mse": 1.0} for cell in trial.cells]

    monkeypatch.setattr(process, "call", call)
    monkeypatch.setattr(page, "write_report", lambda folder: None)
    return asked


def test_every_variant_is_another_fit_and_shared_ones_run_once(trials, tmp_path):
    run = Run(tmp_path, workers=1)
    names = {
        (row.method, row.variant)
        for study in (studies.sensitivity, studies.ablation)
        for row in study(run).itertuples()
    }
    assert len({(each.method, each.problem.noise.sum()) for each in trials}) == len(trials) == len(names)


def test_an_ablated_primitive_is_in_no_product(trials):
    table = studies.ablation(Run(workers=1)).query("task == 'fill'")
    method = dict(zip(table["variant"], trials, strict=True))["no rotation"].method
    assert set(method.experts) == {"scaling", "translation", "scaling*translation", "translation*scaling"}
    assert (method.latent_size, method.top_k) == (15, 2)


def test_sample_sets_are_nested_and_end_at_all_there_are(trials):
    studies.samples(Run(workers=1), ["spiral"], ["linear"])
    sets = [trial.problem.train.values[..., 0] for trial in trials]
    assert list(map(len, sets)) == [5, 10, 20, 40, 64]
    assert np.corrcoef(sets[0].ravel(), sets[-1][:5].ravel())[0, 1] == pytest.approx(1)
