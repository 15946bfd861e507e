"""Which stores our own client takes over, and with what settings."""

import asyncio
from datetime import timedelta

import numpy as np
import pytest
import s3fs
import zarr
import zarrkit
from obstore.store import HTTPStore, S3Store
from zarr.core.buffer import default_buffer_prototype
from zarrkit import _stores

NOWHERE = "http://127.0.0.1:1"


def route(store):
    return asyncio.run(_stores.route(store, default_buffer_prototype()))


def s3fs_route(**options):
    """Making a client sends no request."""
    files = s3fs.S3FileSystem(key="k", secret="s", asynchronous=True, skip_instance_cache=True, **options)
    return route(zarr.storage.FsspecStore(files, path="bucket/a"))


def obstore_route(**options):
    return route(
        zarr.storage.ObjectStore(S3Store("bucket", endpoint=NOWHERE, skip_signature=True, **options))
    )


def test_a_vpc_endpoint_is_kept():
    endpoint = "https://bucket.vpce-0a1b-2c3d.s3.eu-west-1.vpce.amazonaws.com"
    assert s3fs_route(endpoint_url=endpoint).options["endpoint"] == endpoint


def test_a_fips_endpoint_is_left_to_s3fs(monkeypatch):
    assert isinstance(s3fs_route(endpoint_url="https://s3-fips.us-east-1.amazonaws.com"), _stores.Bridge)
    monkeypatch.setenv("AWS_USE_FIPS_ENDPOINT", "true")
    assert isinstance(s3fs_route(client_kwargs={"region_name": "us-east-1"}), _stores.Bridge)


def test_obstores_retries_are_kept_or_left_to_it():
    retry = {"max_retries": 2, "retry_timeout": timedelta(seconds=7)}
    for found in (
        obstore_route(retry_config=retry),
        route(zarr.storage.ObjectStore(HTTPStore(NOWHERE, retry_config=retry))),
    ):
        assert (found.options["retries"], found.options["retry_for"]) == (2, timedelta(seconds=7))
    assert isinstance(obstore_route(retry_config={"backoff": {"base": 3}}), _stores.Bridge)


def test_obstore_decides_between_its_endpoint_and_the_environments(monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", "http://127.0.0.1:2")
    assert isinstance(obstore_route(), _stores.Bridge)


def test_obstore_keeps_the_endpoint_that_the_environment_had_for_it(monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", NOWHERE)
    store = zarr.storage.ObjectStore(S3Store("bucket", access_key_id="k", secret_access_key="s"))
    assert isinstance(route(store), _stores.Url)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:2")
    assert isinstance(route(store), _stores.Bridge)
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    assert isinstance(route(store), _stores.Bridge)


def test_the_environment_does_not_lead_chunks_elsewhere(s3, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", NOWHERE)
    monkeypatch.setenv("AWS_SESSION_TOKEN", "of other keys")
    url, options = s3
    monkeypatch.setenv("AWS_VIRTUAL_HOSTED_STYLE_REQUEST", "true")
    zarr.create_array(url, data=np.arange(4), storage_options=options)
    monkeypatch.delenv("AWS_VIRTUAL_HOSTED_STYLE_REQUEST")
    direct = zarrkit.open_array(url, storage_options=options | {"retries": 0, "headers": {"X-Note": "a"}})
    assert direct[:].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "options",
    [{"retries": -1}, {"retries": "3"}, {"retry_for": -1}, {"retry_for": "1m"}, {"headers": "a: b"}],
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        zarrkit.open_array(NOWHERE, storage_options=options)
