"""The examples, the benchmark runner and the manual's snippets run."""

import gzip
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

from benchmarks import chart, counterparts, routes
from benchmarks.__main__ import main as benchmark
from examples import (
    bootstrap_band,
    digit_pixels,
    digits_tsne,
    drawing,
    eigenmap_weights,
    fashion_tsne,
    kernel_bandwidth,
    lda_layer,
    pca_beside_lda,
    plot_gallery,
    roweis_square,
    spectral_views,
)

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


SMALL = {
    digit_pixels: {"n_rows": 100},
    eigenmap_weights: {"n_steps": 2},
    kernel_bandwidth: {"n_steps": 2},
    lda_layer: {"n_steps": 2},
    plot_gallery: {"epochs": 2, "hidden": ()},
}


@pytest.mark.parametrize("example", SMALL, ids=lambda module: module.__name__)
def test_long_examples_at_a_small_size(example, tmp_path):
    figure = Figure()
    example.draw(figure, **SMALL[example])
    drawing.save(figure, tmp_path / "figure.png")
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


def test_the_surveys_write_their_tables(capsys):
    counterparts.main(["PCA.transform", "--shapes", "50x3"])
    routes.main(["pca.transform", "--rows", "50"])
    _, _, pair, names, _, ways = capsys.readouterr().out.splitlines()
    assert re.fullmatch(r"\| `PCA.transform` \| [\d.]+ / [\d.]+ \|", pair)
    assert len(re.findall(r" [\d.,]+ \|", ways)) == names.count("|") - 2


def test_the_chart_shows_the_lead_over_the_fastest_peer(tmp_path):
    table = """
| job | library | warm | dimred's lead |
| --- | --- | --- | --- |
| two peers | dimred | 1 s |  |
|  | slow | 12 s | 12.0× |
|  | fast | 3 s | 3.0× |
| no peer | dimred | 1 s |  |
| a loss | dimred | 1 s |  |
|  | fast | 0.4 s | 0.4× |
"""
    assert chart.leads(table) == {"two peers": (3, "fast"), "a loss": (0.4, "fast")}
    (tmp_path / "table.md").write_text(table, "utf-8")
    chart.main([str(tmp_path / "table.md"), str(tmp_path / "chart.png")])
    assert_is_a_picture(tmp_path / "chart.png")


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_snippets(page):
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)), {})
