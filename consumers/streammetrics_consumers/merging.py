"""Merge sorted runs of times. A general sort would mispredict every other comparison of runs that interleave."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streammetrics.jit import Array, helper, kernel


def merge(runs: Sequence[Array]) -> tuple[Array, Array]:
    """All the times in order, and where each would be in the runs laid end to end. Earlier runs win ties."""
    times, bounds = np.concatenate(runs), np.cumsum([0, *map(len, runs)])
    current = times, np.arange(len(times), dtype=np.uint32)
    spare = np.empty_like(times), np.empty_like(current[1])
    while len(bounds) > 2:
        _merge_neighbours(bounds, *current, *spare)
        current, spare, bounds = spare, current, np.append(bounds[:-1:2], len(times))
    return current


@kernel
def _merge_neighbours(bounds: Array, times: Array, places: Array, merged_times: Array, merged_places: Array) -> None:
    """It works from both ends at once, since each step must wait for the one before."""
    for run in range(0, len(bounds) - 1, 2):
        start, middle, end = bounds[run], bounds[run + 1], bounds[min(run + 2, len(bounds) - 1)]
        left, right, last_left, last_right = start, middle, middle - 1, end - 1
        for step in range((end - start + 1) // 2):
            from_right = left == middle or (right < end and _at(times, right) < _at(times, left))
            taken, at = left + from_right * (right - left), np.uint64(start + step)
            merged_times[at], merged_places[at] = _at(times, taken), _at(places, taken)
            left, right = left + 1 - from_right, right + from_right

            from_left = last_right < middle or (last_left >= start and _at(times, last_right) < _at(times, last_left))
            taken, at = last_right + from_left * (last_left - last_right), np.uint64(end - 1 - step)
            merged_times[at], merged_places[at] = _at(times, taken), _at(places, taken)
            last_left, last_right = last_left - from_left, last_right - 1 + from_left


@helper
def _at(column: Array, row: Any) -> Any:
    return column[np.uint64(row)]
