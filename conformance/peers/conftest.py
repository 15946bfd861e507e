"""ZARRKIT is the path of the built command. ZARRKIT_PRODUCERS is a prefix with GDAL and netCDF-C."""

import io
import os
import re
import subprocess
import sys
import uuid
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
    """Runs a page's blocks in order, and saves those that begin with a file's name.

    A text block straight after a block is what that must print. Cargo's commands are left to `.ci/run`.
    """

    def run(page, env):
        folders = [os.path.dirname(zarrkit.binary), os.path.dirname(sys.executable), env["PATH"]]
        env = env | {"PATH": os.pathsep.join(folders)}
        text = (manual / page).read_text()
        blocks = re.findall(r"```(python|sh)\n(.*?)```(?:\n\n```text\n(.*?)```)?", text, re.DOTALL)
        assert blocks
        for language, code, shown in blocks:
            if name := re.match(r"# (\w+\.py)\n", code):
                Path(name[1]).write_text(code)
            elif not code.startswith("cargo "):
                shell = [sys.executable] if language == "python" else ["bash", "-eu"]
                printed = subprocess.check_output([*shell, "-c", code], env=env, text=True, timeout=200)
                assert not shown or printed == shown

    return run


@pytest.fixture
def with_bucket():
    """An environment in which BUCKET is an empty place on the tests' S3 server."""
    return {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | {
        "AWS_ENDPOINT_URL": os.environ["ZARRKIT_S3_ENDPOINT"],
        "AWS_ACCESS_KEY_ID": "zarrkit",
        "AWS_SECRET_ACCESS_KEY": "zarrkit-test-secret",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "BUCKET": f"s3://zarrkit/{uuid.uuid4()}",
    }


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
