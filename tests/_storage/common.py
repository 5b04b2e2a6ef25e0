import dataclasses
import functools
import json
import zipfile

import jax
import numpy as np

from dimred import load, save


def again(result, folder, **options):
    save(folder / "fit.dimred", result)
    return load(folder / "fit.dimred", **options)


def assert_same(actual, expected, path="result"):
    """The same types all the way down, and the same bits."""
    if type(actual).__name__ == "Absent":
        assert actual.name == expected.__name__, path
        return
    assert type(actual) is type(expected), path
    if isinstance(expected, jax.Array):
        assert jax.typeof(actual) == jax.typeof(expected), path  # the shape, the type, and whether that is weak
        is_key = jax.dtypes.issubdtype(expected.dtype, jax.dtypes.prng_key)
        assert_same(*(np.asarray(jax.random.key_data(each) if is_key else each) for each in (actual, expected)), path)
    elif isinstance(expected, np.ndarray | np.generic):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), path
        plain = expected.dtype.hasobject
        assert actual.tolist() == expected.tolist() if plain else actual.tobytes() == expected.tobytes(), path
    elif dataclasses.is_dataclass(expected) and not isinstance(expected, type):
        for field in dataclasses.fields(expected):
            assert_same(getattr(actual, field.name), getattr(expected, field.name), f"{path}.{field.name}")
    elif isinstance(expected, dict):
        assert_same(list(actual.items()), list(expected.items()), path)
    elif isinstance(expected, tuple | list):
        for place, pair in enumerate(zip(actual, expected, strict=True)):
            assert_same(*pair, f"{path}[{place}]")
    elif isinstance(expected, functools.partial) or hasattr(expected, "keywords"):
        assert_same(*((each.func, each.args, each.keywords) for each in (actual, expected)), path)
    else:
        assert actual is expected or repr(actual) == repr(expected), path
        assert actual is expected or actual == expected or expected != expected, path


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("dimred.json"))


def rewrite(path, **members):
    """Replace members of a file. `contents` stands for its JSON document."""
    with zipfile.ZipFile(path) as archive:
        held = {name: archive.read(name) for name in archive.namelist()}
    if "contents" in members:
        members["dimred.json"] = json.dumps(members.pop("contents"))
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (held | members).items():
            archive.writestr(name, data)
