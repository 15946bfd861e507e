"""Runs cases through zarr-python and records what it stores."""
