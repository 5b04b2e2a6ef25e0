"""One of two processes that each hold half the rows: `python -m tests.scale.two_processes PORT INDEX`."""

import sys

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec

import dimred
from dimred._core import on_host
from tests.scale.sharded_calls import CALLS, LABELS, ROWS, WEIGHTS


def main(port, index):
    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(
        address, 2, index, cluster_detection_method="deactivate", coordinator_bind_address=address
    )
    assert (jax.device_count(), jax.local_device_count()) == (4, 2)
    whole = ROWS, LABELS, WEIGHTS
    for kind, names in ((AxisType.Explicit, ["lda", "kmeans", "knn"]), (AxisType.Auto, ["pca", "mmd"])):
        sharding = NamedSharding(jax.make_mesh((4,), ("rows",), (kind,)), PartitionSpec("rows"))
        x, y, weights = (jax.make_array_from_process_local_data(sharding, np.split(a, 2)[index]) for a in whole)
        assert not x.is_fully_addressable
        for name in names:
            print(kind, name, flush=True)
            for actual, expected in zip(CALLS[name](x, y, weights), CALLS[name](*whole), strict=True):
                np.testing.assert_allclose(on_host(actual), expected, atol=1e-4 * np.abs(expected).max(), err_msg=name)
        fit = dimred.lda(x, y, weights=weights)  # the classes are counted across the processes
        assert fit.classes == (0, 1, 2)
        expected = dimred.lda(ROWS, LABELS, weights=WEIGHTS).eigenvalues
        np.testing.assert_allclose(np.asarray(fit.eigenvalues), expected, rtol=1e-4)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
