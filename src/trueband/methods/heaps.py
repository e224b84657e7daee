"""Binary heaps of (key, tag) pairs, least key first, in a method's flat memory.

Memory can grow only at its end. So that up to four heaps can all grow, their entries are interleaved. A
heap's position in that interleaving is its lane.
"""

import numpy as np

from trueband.compiled import part, subroutine

LANES = 4
ROW = 2 * LANES  # The floats that one more entry in every heap takes.


@part
def entry(memory: np.ndarray, lane: int, index: int) -> tuple[float, float]:
    """A key and its tag. Index 0 has the least key."""
    address = ROW * index + 2 * lane
    return memory[np.uintp(address)], memory[np.uintp(address + 1)]


@subroutine
def push(memory: np.ndarray, lane: int, size: int, key: float, tag: float) -> None:
    """Add a pair to a heap of `size` pairs."""
    while size:
        parent_key, parent_tag = entry(memory, lane, (size - 1) >> 1)
        if parent_key <= key:
            break
        _place(memory, lane, size, parent_key, parent_tag)
        size = (size - 1) >> 1
    _place(memory, lane, size, key, tag)


@subroutine
def pop(memory: np.ndarray, lane: int, size: int) -> None:
    """Remove the least of `size` pairs.

    The gap at the root moves down to a leaf, and the last pair is then pushed up from there.
    """
    hole, child, last = 0, 1, size - 1
    while child < last:
        child += entry(memory, lane, child + 1)[0] < entry(memory, lane, child)[0]
        key, tag = entry(memory, lane, child)
        _place(memory, lane, hole, key, tag)
        hole, child = child, 2 * child + 1
    key, tag = entry(memory, lane, last)
    push(memory, lane, hole, key, tag)


@part
def _place(memory: np.ndarray, lane: int, index: int, key: float, tag: float) -> None:
    address = ROW * index + 2 * lane
    memory[np.uintp(address)], memory[np.uintp(address + 1)] = key, tag
