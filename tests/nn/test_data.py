import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import dimred
from dimred.nn import _data
from dimred.nn._samples import Schema
from tests.nn.common import ANNEALED, AXES, EIGENVALUES, KEY, ROWS, assert_trees_close, error

LABELS = (ROWS @ AXES[:, 3] > 0).astype(int)
OPTIONS = {"hidden": (), "n_classes": 2, "batch_size": 32, "epochs": 40, "learning_rate": 0.02}


def batches():
    for first, last in ((0, 7), (7, 7), (7, 120), (120, 200)):
        yield ROWS[first:last] + 50, LABELS[first:last]


@pytest.fixture(scope="module")
def in_memory():
    return dimred.autoencoder(KEY, ROWS + 50, 2, y=LABELS, **OPTIONS)


@pytest.fixture
def small_window(monkeypatch):
    monkeypatch.setattr(_data, "_WINDOW", 96 * 5)


def test_a_file_trains_as_the_array_does(in_memory, small_window, tmp_path):
    np.save(tmp_path / "x.npy", ROWS + 50)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    fit = dimred.autoencoder(KEY, mapped, 2, y=LABELS, **OPTIONS)
    assert_trees_close((fit.history, fit.transform(mapped)), (in_memory.history, in_memory.transform(ROWS + 50)), 1e-4)
    with pytest.raises(ValueError, match="read from Python"):
        jax.eval_shape(lambda key: dimred.autoencoder(key, mapped, 2, hidden=()), KEY)


def test_a_source_within_one_window_trains_as_the_array_does(in_memory):
    fit = dimred.autoencoder(KEY, list(batches()), 2, **OPTIONS)
    assert_trees_close((fit.params, fit.history), (in_memory.params, in_memory.history), 1e-4)


def test_a_longer_source_is_held_a_window_at_a_time(in_memory, small_window):
    data = _data.as_data_source(batches, None, 2, True)
    np.testing.assert_allclose(data.survey(False).x.variance, ROWS.var(0), rtol=1e-4)
    seen = []
    for chunk in data.epoch(KEY, 32):
        assert len(chunk.rows.x) == 96
        places = np.asarray(chunk.order)[: int(chunk.n_steps)].ravel()
        seen += np.asarray(chunk.numbers)[places].tolist()
        np.testing.assert_array_equal(np.asarray(chunk.rows.x)[places], ROWS[seen[-len(places) :]] + 50)
    assert set(seen) == set(range(200))
    fit = dimred.autoencoder(KEY, batches, 2, **OPTIONS)
    assert error(fit, ROWS + 50) == pytest.approx(error(in_memory, ROWS + 50), rel=0.05)


def test_wrong_sources_are_named():
    spent = batches()
    for source, options, message in [
        (batches(), {}, "one pass only"),
        (list, {}, "gave no batches"),
        ([ROWS, ROWS], {"hidden": None, "encoder": dimred.nn.Linear(2)}, "list of arrays"),
        (batches, {}, "with `n_classes`"),
        (batches, {"y": LABELS}, "its own labels"),
        (lambda: [ROWS, ROWS[:, :2]], {}, "has 2 columns"),
        (lambda: [ROWS, ROWS * np.nan], {}, "`x` contains NaN"),
        (lambda: spent, OPTIONS, "start afresh"),
    ]:
        with pytest.raises(ValueError, match=message):
            dimred.autoencoder(KEY, source, 2, **{"hidden": (), **options})


@pytest.mark.parametrize(
    ("y", "n_classes", "classes"),
    [
        (["b", None, "a"], None, ("a", "b")),
        ([1, np.nan, -1], None, (-1, 1)),
        (np.ma.masked_equal([7, 0, 3], 0), None, (3, 7)),
        (pd.Series([7, None, 3], dtype="Int64"), None, (3, 7)),
        (pd.Series(["b", None, "a"], dtype="category"), None, ("a", "b")),
        (np.array([1, np.nan, 0]), 2, (0, 1)),
    ],
)
def test_missing_labels_as_users_hold_them(y, n_classes, classes):
    schema = Schema((1,), "float32", None).with_labels(y, 3, n_classes)
    codes, labeled = schema.labels("y", y, 3)
    assert (schema.classes, codes.tolist(), labeled.tolist()) == (classes, [1, 0, 0], [True, False, True])


def test_a_head_learns_from_a_few_labels_in_their_own_terms():
    options = {
        "hidden": (),
        "optimizer": ANNEALED,
        "epochs": 750,
        "penalties": {"head": (10.0, dimred.nn.Supervised())},
    }
    names, few = np.array(["no", "yes"], object)[LABELS], np.arange(200) % 3 == 0
    fit = dimred.autoencoder(KEY, ROWS, 2, y=np.where(few, names, None), **options)
    assert (fit.predict(ROWS) == names)[~few].mean() > 0.9
    with pytest.raises(ValueError, match="none of the classes"):
        fit.resume(ROWS, 1, y=["maybe"] * 200)

    target = 1e4 + 300 * ROWS @ AXES[:, 4]
    fit = dimred.autoencoder(KEY, ROWS, 2, y=np.where(few, target, np.nan), **options)
    assert np.abs(fit.predict(ROWS) - target).mean() < 0.1 * target.std()
    assert error(fit, ROWS) > 1.5 * EIGENVALUES[2:].sum()  # a large weight keeps what predicts y


def test_sharded_rows_train_without_being_gathered():
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
    root = Path(__file__).parents[2]
    done = subprocess.run(
        [sys.executable, "-m", "tests.nn.sharded"], env=environment, cwd=root, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
