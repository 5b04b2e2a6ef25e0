"""Reads Fashion-MNIST (Xiao, Rasul and Vollgraf, Zalando Research, 2017) from its four published files."""

import gzip
from pathlib import Path

import numpy as np

DEBIAN_FOLDER = "/usr/share/datasets/fashion-mnist"
CLASSES = ("T-shirt", "trousers", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot")


def read_fashion(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The training images and then the test images, as rows of pixels in [0, 1], and their labels."""

    def read(kind: str, header: int) -> np.ndarray:
        paths = [folder / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k")]
        return np.concatenate(
            [np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header) for path in paths]
        )

    return read("images-idx3", 16).reshape(-1, 784) / np.float32(255), read("labels-idx1", 8)
