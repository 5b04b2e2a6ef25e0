"""The number of devices is fixed when JAX starts, so these tests run in processes of their own."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def start(n_devices, log, *arguments):
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    environment |= {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(n_devices)}
    with log.open("w") as output:
        command = [sys.executable, "-m", *map(str, arguments)]
        return subprocess.Popen(command, cwd=ROOT, env=environment, stdout=output, stderr=output)


def finish(processes, logs):
    try:
        for process, log in zip(processes, logs, strict=True):
            assert process.wait(timeout=1800) == 0, log.read_text()
    finally:
        for process in processes:
            process.kill()


@pytest.mark.parametrize("selection", ["without_a_gather", "not without_a_gather"])
def test_on_four_devices(selection, tmp_path):
    arguments = "pytest", "-q", "-p", "no:cacheprovider", "tests/scale/on_four_devices.py", "-k", selection
    finish([start(4, tmp_path / "log", *arguments)], [tmp_path / "log"])


def test_in_two_processes(tmp_path):
    if not socket.gethostbyname(socket.gethostname()).startswith("127."):
        pytest.skip("JAX's CPU collectives listen on the host's own address, which here is not a loopback one.")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    logs = [tmp_path / "first", tmp_path / "second"]
    finish([start(2, log, "tests.scale.two_processes", port, index) for index, log in enumerate(logs)], logs)
