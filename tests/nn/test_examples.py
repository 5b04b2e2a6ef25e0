import pytest
from matplotlib.figure import Figure

from examples import denoising_spiral, reconstructions, supervised_weight, vae_samples
from tests.test_programs import assert_is_a_picture


@pytest.mark.parametrize(
    ("example", "small"),
    [
        (denoising_spiral, {"hidden": ()}),
        (reconstructions, {"names": ("linear",)}),
        (supervised_weight, {"hidden": ()}),
        (vae_samples, {"hidden": ()}),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_examples(example, small, tmp_path):
    figure = Figure()
    example.draw(figure, epochs=2, **small)
    figure.savefig(tmp_path / "figure.png")
    assert_is_a_picture(tmp_path / "figure.png")
