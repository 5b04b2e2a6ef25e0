"""The examples, the benchmark runner and the manual's snippets run."""

import gzip
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

from benchmarks.__main__ import main as benchmark
from examples import bootstrap_band, digits_tsne, drawing, fashion_tsne, pca_beside_lda, roweis_square, spectral_views

ROOT = Path(__file__).parents[1]
PAGES = [
    path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in path.read_text("utf-8")
]


def assert_is_a_picture(path):
    assert len(np.unique(imread(path).reshape(-1, 4), axis=0)) > 10


def test_the_demo(tmp_path):
    digits_tsne.main(["--output", str(tmp_path / "map.png")])
    assert_is_a_picture(tmp_path / "map.png")


@pytest.mark.parametrize(
    "example", [bootstrap_band, pca_beside_lda, roweis_square, spectral_views], ids=lambda module: module.__name__
)
def test_examples(example, tmp_path):
    drawing.run(example.draw, ["--output", str(tmp_path / "figure.png")])
    assert_is_a_picture(tmp_path / "figure.png")


def test_the_fashion_example_on_small_files(tmp_path):
    random = np.random.default_rng(0)
    for part, n in (("train", 150), ("t10k", 50)):
        labels = np.arange(n, dtype=np.uint8) % 10
        images = random.integers(0, 50, (n, 784), np.uint8) + 20 * labels[:, None]
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(bytes(16) + images.tobytes()))
        (tmp_path / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(bytes(8) + labels.tobytes()))
    fashion_tsne.main([str(tmp_path), "--output", str(tmp_path / "map.png")])
    assert_is_a_picture(tmp_path / "map.png")


def test_the_benchmark_writes_a_table(tmp_path):
    benchmark(["pca-wide", "--repeats", "1", "--output", str(tmp_path / "table.md"), "--peer-python", sys.executable])
    _, _, ours, peer = (tmp_path / "table.md").read_text("utf-8").splitlines()
    assert float(re.search(r"dimred .* eigenvalue error (\S+)", ours)[1]) < 1e-4
    assert re.search(r"scikit-learn \| \S+ s \| \S+×", peer)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_snippets(page):
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)), {})
