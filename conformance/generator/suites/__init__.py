"""The named cases, one fixture file for each suite."""

from collections.abc import Callable, Iterable

from ..case import Case
from . import codecs, data_types, errors, grids, growth, hierarchies, histories, registry, selections

SUITES: dict[str, Callable[[], Iterable[Case]]] = {
    "data_types": data_types.data_types,
    "fill_values": data_types.fill_values,
    "compressors": codecs.compressors,
    "filters": codecs.filters,
    "large_chunks": codecs.large_chunks,
    "grids": grids.grids,
    "shards": grids.shards,
    "selections": selections.selections,
    "resizing": selections.resizing,
    "partial_reads": selections.partial_reads,
    "negative_steps": selections.negative_steps,
    "growth": growth.growth,
    "registry": registry.registry,
    "errors": errors.errors,
    "metadata": hierarchies.metadata,
    "hierarchies": hierarchies.hierarchies,
    "histories": lambda: histories.histories(60, seed=0),
}
