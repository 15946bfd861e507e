"""What the wheel brings beside the library, and how it fares with another release of zarr-python."""

import os
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
import zarr

COMMAND = Path(sysconfig.get_path("scripts"), "zarrkit")


def test_the_command_comes_with_the_package(tmp_path):
    values = np.arange(6, dtype="u1").reshape(2, 3)
    path = tmp_path / "größe 1.zarr"
    zarr.create_array(path, data=values)
    # With no newline at its end, this is lost unless it is flushed.
    assert subprocess.check_output([COMMAND, "get", path, "--format", "raw"]) == values.tobytes()
    assert subprocess.check_output([sys.executable, "-m", "zarrkit", "get", path, "1, 2"]).strip() == b"5"

    missing = subprocess.run(
        [COMMAND, "info", tmp_path / "absent"], capture_output=True, text=True, check=False
    )
    assert (missing.returncode, "absent" in missing.stderr) == (1, True)
    misused = subprocess.run([COMMAND, "info"], capture_output=True, text=True, check=False)
    assert (misused.returncode, "Usage: zarrkit info" in misused.stderr) == (2, True)


@pytest.mark.skipif(os.name != "posix", reason="it needs signals")
def test_ctrl_c_ends_the_command_without_a_traceback(tmp_path):
    zarr.create_array(tmp_path, shape=(10**10,), dtype="u1", chunks=(10**6,))
    command = subprocess.Popen(
        [COMMAND, "get", tmp_path, "--format", "raw"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    )
    assert command.stdout.read(1) == b"\0"
    command.send_signal(signal.SIGINT)
    _, errors = command.communicate(timeout=60)
    assert (command.returncode, b"Traceback" in errors) == (-signal.SIGINT, False)


WITHOUT_A_NAME = """
import builtins, sys, warnings
import zarr

real_import = builtins.__import__

def hiding(name, scope=None, *rest, **more):
    if name == sys.argv[1] and (scope or {}).get("__name__", "").startswith("zarrkit"):
        raise ImportError(f"no {name} here")
    return real_import(name, scope, *rest, **more)

builtins.__import__ = hiding
import zarrkit

warnings.simplefilter("error", zarrkit.FallbackWarning)
store = sys.argv[2]
zarr.create_array(store, shape=(4,), dtype="u1")[:] = 1
zarrkit.open_array(store, "r+")[1] = 2

zarr.config.set({"codec_pipeline.path": "zarrkit.CodecPipeline"})
with warnings.catch_warnings(record=True, action="always") as seen:
    array = zarr.open_array(store)
    array[2] = 3
    print(array[:].tolist(), {str(warning.message).rpartition(": ")[2] for warning in seen})
"""


@pytest.mark.parametrize("module", ["zarr.core.array", "zarr.core.codec_pipeline", "zarr.core.sync"])
def test_a_private_name_that_is_gone_leaves_zarr_python_and_paths_working(module, tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_A_NAME, module, tmp_path], text=True)
    assert printed.strip() == f"[1, 2, 3, 1] {{'no {module} here'}}"
