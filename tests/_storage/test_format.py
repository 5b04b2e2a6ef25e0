"""The promise: a file of any format opens in this release, and does what it did."""

import dataclasses
import inspect
import re
import zipfile

import numpy as np
import pytest

import dimred
from dimred import load, save
from dimred._storage import _versions
from dimred._storage._catalogue import CLASSES, class_named, name_of, saved_fields
from dimred._storage._scalars import SCALARS
from tests._storage import specimens
from tests._storage.common import assert_same, contents, rewrite

VERSIONS = range(1, _versions.current_version() + 1)
BASES = {"Classifier", "Context", "Kernel", "KernelProjection", "Penalty"}  # no fit holds one of these itself


def sample(version):
    return specimens.SAMPLES / f"format-{version}.dimred"


def nodes(version, kind):
    found = []

    def note(node):
        found.append(node)
        return node

    _versions._each_node(note, _versions.migrated(contents(sample(version))["result"], version))
    return [node for node in found if node["type"] == kind]


@pytest.mark.parametrize("version", VERSIONS)
def test_no_saved_class_has_changed_its_fields_without_a_migration(version):
    assert contents(sample(version))["version"] == version
    held = {(node["name"], frozenset(node["fields"])) for node in nodes(version, "record")}
    changed = {name: fields ^ set(saved_fields(class_named(name))) for name, fields in held}
    assert not {name: fields for name, fields in changed.items() if fields}, "docs/saving.md says what to do"


def test_the_newest_sample_holds_every_class_and_scalar():
    assert {node["name"] for node in nodes(VERSIONS[-1], "record")} == set(CLASSES)
    scalars = {node["name"] for node in nodes(VERSIONS[-1], "scalar")}
    assert {name for name in set(SCALARS) - scalars if not name.startswith("pathlib")} == set()


def test_every_public_class_can_be_saved():
    packages = [member for name in dimred.__all__ if inspect.ismodule(member := getattr(dimred, name))]
    public = [getattr(package, name) for package in packages for name in package.__all__]
    classes = [each for each in public if dataclasses.is_dataclass(each) and not hasattr(each, "get_params")]
    assert {each.__name__ for each in classes if name_of(each) is None} == BASES
    assert all(name_of(class_named(name)) == name for name in CLASSES)


@pytest.mark.parametrize("version", VERSIONS)
def test_an_old_file_does_what_it_did(version):
    loaded = load(sample(version), like=specimens.template())
    assert_same(loaded["values"]["names"], specimens.NAMES)
    assert loaded["results"]["lda"].classes == ("no", "sí")
    assert loaded["results"]["pca"].feature_names == ("a", "b", "c", "d")
    outputs = specimens.outputs(loaded["results"])
    for name, expected in loaded["outputs"].items():
        np.testing.assert_allclose(outputs[name], expected, rtol=0, atol=1e-3 * np.abs(expected).max(), err_msg=name)


def test_a_file_names_no_module():
    with zipfile.ZipFile(sample(VERSIONS[-1])) as archive:
        assert not re.search(r'dimred|[".]_[a-zA-Z]', archive.read("dimred.json").decode())


def test_migrations_run_in_order_from_the_version_of_the_file(tmp_path, monkeypatch):
    def renamed(node):
        if node["type"] == "record":
            node["fields"]["bandwidth"] = node["fields"].pop("width")
        return node

    def doubled(node):
        if node["type"] == "record":
            node["fields"]["bandwidth"] *= 2
        return node

    path = tmp_path / "old.dimred"
    save(path, None)
    monkeypatch.setattr(_versions, "MIGRATIONS", [renamed, doubled])
    for version, field, expected in [(1, "width", 6), (2, "bandwidth", 6), (3, "bandwidth", 3)]:
        tree = {"type": "list", "items": [{"type": "record", "name": "kernel/RBF", "fields": {field: 3}}]}
        rewrite(path, contents={"version": version, "result": tree})
        assert load(path)[0].bandwidth == expected
