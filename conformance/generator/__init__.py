"""Runs cases through zarr-python and records what it stores."""

import warnings

import zarr

from . import extensions

warnings.simplefilter("ignore")
zarr.config.set({"array.rectilinear_chunks": True})
extensions.register()
