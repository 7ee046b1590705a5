"""The model file."""

import json
from dataclasses import replace

import equinox as eqx
import jax
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

import lmos
from lmos import FitError, InputError, storage

TABLE = pd.DataFrame(
    {
        "t": pd.date_range("2025-01-01", periods=9, freq="h", tz="Europe/Berlin"),
        "angle": np.arange(9) * 50 % 360,
        "level": np.exp(-np.arange(9)),
        "u": np.arange(9) % 2,
    }
)


@pytest.fixture
def model(fit):
    return fit(TABLE, inputs=["u"], angles={"angle": 360}, positive=["level"], missing=[-1], knot_spacing="2h")


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.lmos")
    return tmp_path / "model.lmos"


def rewrite(path, change):
    """Let `change` edit the header and the arrays, and give the result a valid checksum."""
    with safetensors.safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["lmos"])
    arrays = safetensors.numpy.load_file(path)
    change(header, arrays)
    path.write_bytes(storage.seal(safetensors.numpy.save(arrays, {"lmos": json.dumps(header)})))


def test_everything_comes_back_bit_for_bit(model, path):
    loaded = lmos.load(path)
    assert (loaded.get_params(), loaded.schema_, loaded.model_.spec) == (
        model.get_params(),
        model.schema_,
        model.model_.spec,
    )
    for ours, theirs in zip(jax.tree.leaves(model.model_), jax.tree.leaves(loaded.model_), strict=True):
        assert (type(ours), ours.dtype, ours.shape, ours.tobytes()) == (
            type(theirs),
            theirs.dtype,
            theirs.shape,
            theirs.tobytes(),
        )
    pd.testing.assert_frame_equal(loaded.impute(TABLE, level=90), model.impute(TABLE, level=90), check_exact=True)
    loaded.save(again := path.with_name("again.lmos"))
    assert again.read_bytes() == path.read_bytes()


def test_an_epoch_zero_is_kept_exactly(fit, tmp_path):
    zero = 1_700_000_000_000_000_001
    fit(pd.DataFrame({"id": [1, 1, 2, 2], "t": [zero, zero + 2] * 2, "y": range(4)})).save(tmp_path / "m")
    assert lmos.load(tmp_path / "m").schema_.clock.zero == zero


def test_settings_of_other_types_are_saved_as_plain_values(fit, tmp_path):
    fit(TABLE, channels=TABLE.columns[1:3], top_k=np.int64(2), knot_spacing=pd.Timedelta("90s")).save(tmp_path / "m")
    loaded = lmos.load(tmp_path / "m")
    assert (loaded.channels, loaded.top_k) == (["angle", "level"], 2)
    assert loaded.schema_.clock.length(loaded.knot_spacing, "knot_spacing") == 90


def test_any_changed_byte_and_any_cut_is_refused(path):
    whole = path.read_bytes()
    rng = np.random.default_rng(0)
    changes = (whole[:at] + bytes([byte ^ rng.integers(1, 256)]) + whole[at + 1 :] for at, byte in enumerate(whole))
    for damaged in (*changes, *(whole[:end] for end in range(0, len(whole), 16)), whole[:-1], whole + b"\0"):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            lmos.load(path)


def test_fuzzed_files_with_a_valid_checksum_load_or_are_refused(path):
    whole = path.read_bytes()
    after_checksum = whole.index(b"format") - 2
    rng = np.random.default_rng(0)
    refused = 0
    for _ in range(400):
        fuzzed = bytearray(whole)
        fuzzed[rng.choice([rng.integers(8), rng.integers(after_checksum, len(whole))], p=[0.05, 0.95])] = rng.choice(
            list(b'019-.e"[]{},:x \xff')
        )
        path.write_bytes(storage.seal(bytes(fuzzed)))
        try:
            lmos.load(path)
        except InputError:
            refused += 1
    assert 200 < refused < 400


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(format=storage.FORMAT + 1), "Upgrade lmos"),
        (lambda header, _: header.update(preset="unheard-of"), "unheard-of"),
        (lambda header, _: header.update(spec=[]), "holds no model"),
        (lambda header, _: header["schema"].pop("clock"), "holds no model"),
        (lambda _, arrays: arrays.pop("gain"), "gain does not fit"),
        (lambda _, arrays: arrays.update(gain=arrays["gain"].T.copy()), "gain does not fit"),
    ],
)
def test_files_of_another_make_are_refused(path, change, message):
    rewrite(path, change)
    with pytest.raises(InputError, match=message):
        lmos.load(path)


def test_absent_files_and_folders(tmp_path, model):
    for path in (tmp_path, tmp_path / "absent" / "model.lmos"):
        with pytest.raises(InputError, match="Cannot read"):
            lmos.load(path)
        with pytest.raises(InputError, match="Cannot write"):
            model.save(path)


def test_a_full_disk_leaves_the_old_file_whole(model, path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(InputError, match="No space left"):
        model.save(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


def test_a_diverged_model_cannot_be_kept(model):
    with pytest.raises(FitError, match="gain holds NaN"):
        replace(
            model.fitted_,
            model=eqx.tree_at(lambda lines: lines.gain, model.model_, replace_fn=lambda gain: gain * np.nan),
        )
