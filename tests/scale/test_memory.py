import subprocess
import sys

import jax.numpy as jnp
import pytest

from dimred._core import memory, require_memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the limits are Linux's")

UNDER_A_CAP = """
import resource
import jax.numpy as jnp, numpy as np
import dimred
from dimred import graph, kernels, losses, pairwise

n = 40_000
x, y = jnp.asarray(np.random.default_rng(0).random((n, 2), np.float32)), np.arange(n) % 2
ring = graph.Graph(jnp.roll(jnp.arange(n), 1)[:, None], jnp.ones((n, 1)), None, n, True)
laplacian = graph.laplacian(ring)
calls = {
    "knn": [lambda: pairwise.distances(x), lambda: pairwise.sq_distances(x)],
    "product": [lambda: kernels.gram(None, x)],
    "iterative": [
        lambda: dimred.kernel_pca(x, 2, method="dense"),
        lambda: dimred.pca(x, method="gram"),
        lambda: dimred.laplacian_eigenmaps(ring, method="dense"),
    ],
    "landmarks": [lambda: dimred.kernel_lda(x, y, method="dense"), lambda: dimred.kdr(x, y, 1, n_landmarks=n)],
    "pca": [lambda: dimred.lda(x.T, [0, 1]), lambda: dimred.stats.moments(iter([np.asarray(x.T)]))],
    "graph @ v": [ring.to_dense, laplacian.to_dense],
}
# Four GiB beyond what is mapped now, which depends on the number of cores.
mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**32, resource.getrlimit(resource.RLIMIT_AS)[1]))
for route, some in calls.items():
    for call in some:
        try:
            call()
        except ValueError as error:
            assert "40,000 matrix needs" in str(error) and route in str(error), error
        else:
            raise AssertionError(route)
assert pairwise.distances(x[:3000]).shape == (3000, 3000)
"""


def test_matrices_that_cannot_fit_under_a_cap_are_refused_with_the_route_that_scales():
    run = subprocess.run(
        [sys.executable, "-c", "import os; os.environ['JAX_PLATFORMS'] = 'cpu'" + UNDER_A_CAP],
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr


@pytest.mark.skipif(jnp.zeros(()).device.platform != "cpu", reason="an accelerator has its own memory")
@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/", {"memory.max": 2**30}),
        ("0::/job/step", {"job/memory.max": 2**30, "job/step/memory.max": "max"}),
        ("4:cpu,memory:/outside/the/container", {"memory/memory.limit_in_bytes": 2**30}),
    ],
)
def test_the_limit_of_a_control_group_counts(line, files, tmp_path, monkeypatch):
    for name, text in {**files, "cgroup": f"5:pids:/\n{line}"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_PROCESS", tmp_path)
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    require_memory(16_000, 16_000, jnp.zeros(1), "")
    with pytest.raises(ValueError, match=r"container or job leaves 1\.0 GiB\. Do less"):
        require_memory(17_000, 17_000, jnp.zeros(1), "Do less")
