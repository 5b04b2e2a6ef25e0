"""Run on four devices by `test_data.py`."""

import re

import jax
from jax.sharding import AxisType, NamedSharding, PartitionSpec

import dimred
from tests.nn.common import KEY, assert_trees_close
from tests.oracles import normal

X, HELD_OUT = normal(2404, 6) + 3, normal(604, 6, seed=1) + 3


def fit(x, held_out):
    return dimred.autoencoder(KEY, x, 2, hidden=(), epochs=2, batch_size=400, validation=held_out)


def sharded(kind):
    mesh = jax.make_mesh((4,), ("rows",), axis_types=(kind,))
    return jax.device_put((X, HELD_OUT), NamedSharding(mesh, PartitionSpec("rows")))


def main():
    expected = fit(X, HELD_OUT)

    x, held_out = sharded(AxisType.Explicit)
    found = fit(x, held_out)
    assert_trees_close((found.history, found.transform(x)), (expected.history, expected.transform(X)), 1e-4)
    assert found.transform(x).addressable_shards[0].data.shape == (601, 2)

    program = jax.jit(lambda *rows: fit(*rows).history).lower(*sharded(AxisType.Auto)).compile()
    assert_trees_close(program(*sharded(AxisType.Auto)), expected.history, 1e-4)
    assert "f32[100,6]" in program.as_text(), "each device should take a quarter of a batch"
    assert not re.search(r"f32\[(2404|604),6\]", program.as_text()), "no device should hold all rows"


if __name__ == "__main__":
    main()
