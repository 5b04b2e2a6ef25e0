"""Writing is atomic, and a file that cannot be read says why."""

import io
import os
import pickle
import zipfile

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import dimred
from dimred import load, save
from tests._storage.common import assert_same, contents, rewrite

KERNEL = dimred.kernels.Linear(jnp.arange(3.0))


@pytest.fixture
def path(tmp_path):
    save(tmp_path / "fit.dimred", KERNEL)
    return tmp_path / "fit.dimred"


def test_a_file_cut_at_any_byte_is_called_truncated(path):
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"fit\.dimred.*(truncated)" if length else "empty"):
            load(path)


def test_a_changed_byte_is_an_error_or_harmless(path):
    whole, n_refused = path.read_bytes(), 0
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
        try:
            assert_same(load(path), KERNEL)
        except ValueError as error:
            n_refused += str(error).startswith("Cannot load")
    assert n_refused > len(whole) / 2


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda file: file.write(b"a,b\n1,2\n"), r"not written by `dimred\.save`\.$"),
        (lambda file: np.savez(file, a=np.ones(3)), "not written by"),
        (lambda file: np.save(file, np.ones(3)), "not written by"),
        (lambda file: pickle.dump(KERNEL, file), "looks like a pickle"),
    ],
    ids=["csv", "npz", "npy", "pickle"],
)
def test_a_foreign_file(path, write, message):
    with path.open("wb") as file:
        write(file)
    with pytest.raises(ValueError, match=message):
        load(path)


def test_a_newer_file(path):
    rewrite(path, contents={"version": 1000, "result": {"type": "unheard of"}})
    with pytest.raises(ValueError, match=r"format 1000.*Upgrade dimred"):
        load(path)


@pytest.mark.parametrize(
    "node",
    [
        {"type": "record", "name": "collections.Counter", "fields": {}},
        {"type": "record", "name": "kernel/RBF", "fields": {"bandwidth": 1, "matrix": None}},
        {"type": "function", "name": "print"},
        {"type": "scalar", "name": "builtins.print", "items": []},
        {"type": "own_code", "name": "builtins.print"},
        {"type": "own_class", "name": "collections.Counter", "fields": {}},
        {"type": "numpy_array", "array": 9},
        {"type": "unheard of"},
    ],
    ids=lambda node: node["type"],
)
def test_a_file_can_name_only_what_is_in_the_catalogue(path, node):
    rewrite(path, contents=contents(path) | {"result": node})
    with pytest.raises(ValueError, match="Cannot load"):
        load(path)


def test_a_pickled_array_is_not_unpickled(path):
    np.save(member := io.BytesIO(), np.array([{}], object))
    rewrite(path, **{"0.npy": member.getvalue()})
    with pytest.raises(ValueError, match=r"damaged.*allow_pickle"):
        load(path)


def test_a_file_packed_again_with_the_other_byte_order(path):
    with zipfile.ZipFile(path) as archive:
        document = archive.read("dimred.json")
    np.save(member := io.BytesIO(), np.arange(3, dtype=">f4"))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("0.npy", member.getvalue())
        archive.writestr("dimred.json", document)
    assert_same(load(path), KERNEL)


@pytest.mark.parametrize("step", [(np.lib.format, "write_array"), (os, "fsync"), (os, "replace")], ids=lambda s: s[1])
@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failed_save_leaves_the_old_file_and_no_other(path, monkeypatch, step, error):
    def fail(*args, **kwargs):
        raise error

    before = path.read_bytes()
    monkeypatch.setattr(*step, fail)
    with pytest.raises(error):
        save(path, jnp.ones(5))
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_again_keeps_the_link_the_permissions_and_the_bytes(path):
    before, link = path.read_bytes(), path.with_name("latest")
    link.symlink_to(path)
    path.chmod(0o640)
    save(str(link), KERNEL)
    assert link.is_symlink()
    assert (path.stat().st_mode & 0o777, path.read_bytes()) == (0o640, before)


def test_wrong_calls(path):
    with pytest.raises(TypeError, match=r"save\(path, result\)"):
        save(KERNEL, path)
    with pytest.raises(ValueError, match="is a folder"):
        save(path.parent, KERNEL)
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        save(path.parent / "missing" / "fit", KERNEL)
    with pytest.raises(FileNotFoundError):
        load(path.parent / "missing")
    with pytest.raises(ValueError, match=r"`result\.origin` is traced"):
        jax.jit(lambda kernel: save(path, kernel))(KERNEL)


@pytest.mark.parametrize(
    "value", [pd.DataFrame([[1]]), np.ma.masked_all(2), {1}, print], ids=lambda v: type(v).__name__
)
def test_data_that_would_be_lost_is_refused(path, value):
    with pytest.raises(TypeError, match=r"`result\['extra'\]` is a \w+, which cannot be saved"):
        save(path, {"fit": KERNEL, "extra": value})
