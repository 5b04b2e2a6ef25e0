"""Every case of the shared suite: the lists `CASES` of the modules `cases_*.py` beside this one."""

import importlib
from pathlib import Path

import numpy as np
import pytest

from tests.oracles import normal

CASES = [
    case
    for path in sorted(Path(__file__).parent.glob("cases_*.py"))
    for case in importlib.import_module(f"tests.suite.{path.stem}").CASES
]


def cases(condition=lambda case: True):
    return pytest.mark.parametrize("case", [case for case in CASES if condition(case)], ids=lambda case: case.name)


def scalar(case):
    def total(x):
        output = case.call(x).ravel()
        return (output * normal(output.size, seed=3)).sum()

    return total


def assert_close(case, actual, expected, tolerance=2e-4):
    """Equal to `tolerance` of the largest entry."""
    expected = np.asarray(expected)
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(
        actual, expected, rtol=0, atol=(0.35 if case.chaotic else tolerance) * np.abs(expected).max()
    )
