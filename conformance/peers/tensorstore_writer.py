"""One of the four writers in `tests/processes`: sets every fourth cell, one at a time."""

import sys

import tensorstore

path, writer = sys.argv[1], int(sys.argv[2])
spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": path}, "context": {"file_io_sync": False}}
array = tensorstore.open(spec).result()
print("child is ready", flush=True)
sys.stdin.readline()
for at in range(writer, array.shape[0], 4):
    array[at].write(at + 1).result()
