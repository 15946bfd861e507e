"""ZARRKIT is the path of the built command. ZARRKIT_PRODUCERS is a prefix with GDAL and netCDF-C."""

import io
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import zarr

zarr.config.set({"array.rectilinear_chunks": True})


class Command:
    def __init__(self, binary):
        self.binary = binary

    def run(self, *arguments, env=None):
        return subprocess.run(
            [self.binary, *map(str, arguments)], check=False, capture_output=True, env=env, timeout=100
        )

    def __call__(self, *arguments, env=None):
        """The standard output of a call that succeeds."""
        done = self.run(*arguments, env=env)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()
        return done.stdout

    def fails(self, *arguments, env=None):
        """All the output of a call that fails."""
        done = self.run(*arguments, env=env)
        assert done.returncode == 1, done
        return (done.stdout + done.stderr).decode()

    def get(self, *arguments):
        return np.load(io.BytesIO(self("get", *arguments, "--format", "npy")))

    def put(self, path, values, selection="..."):
        np.save("put.npy", values)
        self("put", path, selection, "-i", "put.npy")


@pytest.fixture
def zarrkit(tmp_path, monkeypatch):
    binary = os.path.abspath(os.environ["ZARRKIT"])
    monkeypatch.chdir(tmp_path)
    return Command(binary)


@pytest.fixture(params=["docs", "conformance/released/docs"], ids=["present", "released"])
def manual(request):
    return Path(__file__).parents[2] / request.param


@pytest.fixture
def run_manual(zarrkit, manual):
    """Runs a page's blocks in order, and saves those that begin with a file's name."""

    def run(page, env):
        folders = [os.path.dirname(zarrkit.binary), os.path.dirname(sys.executable), env["PATH"]]
        env = env | {"PATH": os.pathsep.join(folders)}
        text = (manual / page).read_text()
        for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
            if name := re.match(r"# (\w+\.py)\n", code):
                Path(name[1]).write_text(code)
            else:
                shell = [sys.executable] if language == "python" else ["bash", "-eu"]
                subprocess.run([*shell, "-c", code], env=env, check=True, timeout=200)

    return run


@pytest.fixture(scope="session")
def producer():
    """Runs a program of GDAL's or netCDF-C's."""
    prefix = Path(os.environ["ZARRKIT_PRODUCERS"]).absolute()
    env = os.environ | {"HDF5_PLUGIN_PATH": str(prefix / "lib/hdf5/plugin"), "GDAL_PAM_ENABLED": "NO"}

    def run(program, *arguments):
        done = subprocess.run(
            [prefix / "bin" / program, *arguments], check=False, capture_output=True, env=env
        )
        assert done.returncode == 0 and b"ERROR" not in done.stderr, done.stderr.decode()
        return done.stdout.decode()

    return run
