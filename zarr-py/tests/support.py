import zarr


def default_pipeline():
    return zarr.config.set({"codec_pipeline.path": "zarr.core.codec_pipeline.BatchedCodecPipeline"})


def files(root):
    found = {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}
    assert found
    return found


def on_obstore(url, options):
    from obstore.store import S3Store

    client = S3Store.from_url(
        url,
        endpoint=options["endpoint_url"],
        access_key_id=options["key"],
        secret_access_key=options["secret"],
        client_options={"allow_http": True},
    )
    return zarr.storage.ObjectStore(client)


class Dying(zarr.storage.WrapperStore):
    """Takes so many changes, and then none."""

    lives = 0

    def _live(self):
        self.lives -= 1
        if self.lives < 0:
            raise OSError("killed")

    async def set(self, key, value):
        self._live()
        await self._store.set(key, value)

    async def delete(self, key):
        self._live()
        await self._store.delete(key)
