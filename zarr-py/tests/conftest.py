import os
import uuid

import pytest
import zarr

# No client may look for credentials anywhere but in its settings.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(autouse=True)
def on_our_pipeline():
    settings = {
        "codec_pipeline.path": "zarrkit.CodecPipeline",
        "array.rectilinear_chunks": True,
        # Importing Cubed turns this on for the whole process.
        "array.write_empty_chunks": False,
    }
    with zarr.config.set(settings):
        yield


@pytest.fixture
def s3():
    """A fresh URL on the server at ZARRKIT_S3_ENDPOINT, and s3fs's options for it."""
    options = {
        "endpoint_url": os.environ["ZARRKIT_S3_ENDPOINT"],
        "key": "zarrkit",
        "secret": "zarrkit-test-secret",
    }
    return f"s3://zarrkit/{uuid.uuid4()}", options


@pytest.fixture(params=["folder", "bucket"])
def place(request, tmp_path):
    return (str(tmp_path), None) if request.param == "folder" else request.getfixturevalue("s3")
