"""The registry is complete, imports point down the layers, and programs do not grow with their input."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest

import dimred
from tests.suite.registry import CASES

LAYERS = [
    {"_core"},
    {"linalg"},
    {"pairwise", "sensitivity"},
    {"kernels"},
    {"stats"},
    {"graph"},
    {"losses", "quality"},
    {"projection"},
    {"spectral"},
    {"metric_learning"},
    {"neighbor_embedding"},
    {"nn"},
    {"_storage"},
    {"plot", "sklearn"},
]
FORBIDDEN = ("jax._src", "jax.experimental", "scipy", "sklearn", "pandas", "matplotlib", "flax")
ALLOWED = {
    "_storage": ("pandas",),
    "graph": ("scipy.sparse.csr_array",),
    "nn": ("flax",),
    "plot": ("matplotlib",),
    "sklearn": ("sklearn", "scipy.sparse"),
}
ROOT = Path(dimred.__file__).parent


def public_functions():
    for name in dimred.__all__:
        member = getattr(dimred, name)
        if inspect.ismodule(member):
            yield from (f"{name}.{inner}" for inner in member.__all__ if inspect.isfunction(getattr(member, inner)))
        elif inspect.isfunction(member):
            yield name


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_public_function_has_a_case():
    assert set(public_functions()) - {case.name.partition("/")[0] for case in CASES} == {"save", "load"}


def test_imports_point_down_the_layers():
    height = {package: level for level, layer in enumerate(LAYERS) for package in layer}
    for path in ROOT.glob("*/*.py"):
        for name in imports(path):
            if name.startswith(FORBIDDEN) and not name.startswith(ALLOWED.get(path.parent.name, ())):
                pytest.fail(f"{path} imports {name}")
            if name.startswith("dimred."):
                target = name.split(".")[1]
                assert target == path.parent.name or height[target] < height[path.parent.name], f"{path} imports {name}"


def test_importing_the_package_imports_no_extra():
    check = "import dimred, sys; assert not {'flax', 'optax', 'sklearn', 'matplotlib', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True, cwd=ROOT.parent)


def program_size(function, n_rows):
    return len(jax.jit(function).lower(jax.ShapeDtypeStruct((n_rows, 20), jnp.float32)).as_text())


def test_the_program_does_not_grow_with_the_steps():
    few, many = (program_size(lambda x, n=n: dimred.tsne(x, n_steps=n), 1000) for n in (10, 1000))
    assert many < 1.01 * few


@pytest.mark.parametrize(
    "function",
    [dimred.pca, dimred.tsne, lambda x: dimred.pairwise.knn(x, 5), lambda x: dimred.quality.trustworthiness(x, x)],
    ids=["pca", "tsne", "knn", "trustworthiness"],
)
def test_the_program_does_not_grow_with_the_rows(function):
    n = 50_000 if jax.default_backend() == "cpu" else 200_000  # enough for the approximate search
    assert program_size(function, 20 * n) < 1.3 * program_size(function, n)
