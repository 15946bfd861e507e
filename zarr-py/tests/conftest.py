import os
import uuid

import pytest
import zarr

# No client may look for credentials anywhere but in its settings.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(autouse=True)
def on_our_pipeline():
    with zarr.config.set({"codec_pipeline.path": "zarrkit.CodecPipeline", "array.rectilinear_chunks": True}):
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
