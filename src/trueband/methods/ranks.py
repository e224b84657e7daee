"""Order statistics of a sliding or unlimited window of scores, in O(log n) for each step.

The scores are kept in a B+ tree whose branches count the scores below them, so that a score can be found by
its rank. A queue also lists the scores in order of arrival, to tell which one leaves the window next.

Both live in a method's flat memory, which can be saved and can grow at its end. That memory is divided into
pages. Each page holds one node of the tree and a piece of the queue.

- A leaf holds its size and its scores, sorted.
- A branch holds its size and three columns, with an entry for each child. ENDS is the number of scores in
  that child and the earlier ones, CEILINGS is an upper bound on its scores, and CHILDREN is its address.

Nodes are never merged. When the pages run out, the tree is rebuilt from the queue. Unused entries hold
infinity, so that a whole node can be searched or updated with vector instructions, whatever its size.

A large tree does not fit in the processor's cache, and reading a leaf would stall. So an insertion into a
large tree only updates the branches, and asks the processor to prefetch the leaf. The score waits in
`late_score`, and is written into `late_leaf` when that leaf is next read or the tree next changes.
"""

import math

import numpy as np

from trueband.compiled import Record, fields, part, subroutine
from trueband.support.vectors import count_less, load_at, prefetch, store_at

RANKS = fields(count=int, oldest=int, root=int, height=int, last_page=int, late_leaf=int, late_score=float)

BRANCH_WIDTH = 24
LEAF_WIDTH, QUEUE_WIDTH = 3 * BRANCH_WIDTH, 3 * BRANCH_WIDTH // 4
# Offsets within a node. BEFORE acts as entry -1: it holds -inf in a leaf, and the rank 0 in a branch.
SIZE, BEFORE, FIRST = range(3)
ENDS, CEILINGS, CHILDREN = (FIRST + column * BRANCH_WIDTH for column in range(3))
QUEUE = FIRST + LEAF_WIDTH
PAGE = QUEUE + QUEUE_WIDTH
SPARE_PAGES = 4
LARGE_HEIGHT = 3
CACHE_LINE = 8  # In floats.
NOWHERE = -1


def ranks_size(window: int, steps: int) -> int:
    """The floats needed. That is about twice the pages of a fresh tree, so rebuilding is rare."""
    return PAGE * (min(window, steps) // QUEUE_WIDTH + 2 * SPARE_PAGES)


@subroutine
def add_score(ranks: Record, memory: np.ndarray, window: int, score: float) -> None:
    """Add a score, first dropping the oldest if there are `window` already. `window` must never change."""
    if ranks.count == window:
        drop_oldest(ranks, memory, window)
    memory[_queue_address(ranks, window, ranks.count)] = score
    first, last = ranks.count, ranks.count
    if ranks.count == 0 or (ranks.last_page + ranks.height + SPARE_PAGES) * PAGE > len(memory):
        first = ranks.count = ranks.height = 0
        ranks.last_page = ranks.late_leaf = NOWHERE
        ranks.root = _new_node(ranks, memory, ranks.height)
    for place in range(first, last + 1):
        _insert(ranks, memory, memory[_queue_address(ranks, window, place)])


@subroutine
def drop_oldest(ranks: Record, memory: np.ndarray, window: int) -> None:
    _write_late_score(ranks, memory)
    node, rank = ranks.root, float(count_below(ranks, memory, memory[_queue_address(ranks, window, 0)]))
    for _ in range(ranks.height):
        ends = load_at(memory, node + ENDS, BRANCH_WIDTH)
        child, within = _descend(memory, node, rank)
        store_at(memory, node + ENDS, ends - (ends > rank))
        node, rank = child, within
    memory[node + SIZE] -= 1
    end = node + FIRST + int(memory[node + SIZE])
    for address in range(node + FIRST + int(rank), end):
        memory[np.uintp(address)] = memory[np.uintp(address + 1)]
    memory[end] = math.inf
    ranks.count -= 1
    ranks.oldest = 0 if ranks.oldest + 1 == window else ranks.oldest + 1


@subroutine
def score_at(ranks: Record, memory: np.ndarray, rank: int, sign: float) -> float:
    """The value at a rank, from 0, among the scores times `sign`."""
    node, within = ranks.root, float(rank if sign > 0 else ranks.count - 1 - rank)
    for _ in range(ranks.height):
        node, within = _descend(memory, node, within)
    if node == ranks.late_leaf:
        _write_late_score(ranks, memory)
    return sign * memory[np.uintp(node + FIRST + int(within))]


@part
def higher_quantile(ranks: Record, memory: np.ndarray, level: float, sign: float) -> float:
    """NumPy's "higher" quantile of the scores times `sign`."""
    return score_at(ranks, memory, math.ceil(level * (ranks.count - 1)), sign)


@part
def score_of_age(ranks: Record, memory: np.ndarray, window: int, age: int) -> float:
    """The score that was added `age` scores before the newest."""
    return memory[_queue_address(ranks, window, ranks.count - 1 - age)]


@subroutine
def count_below(ranks: Record, memory: np.ndarray, value: float) -> int:
    """How many scores are less than `value`."""
    node, below = ranks.root, 0.0
    for _ in range(ranks.height):
        entry = node + count_less(load_at(memory, node + CEILINGS, BRANCH_WIDTH), value)
        below += memory[np.uintp(entry + ENDS - 1)]
        node = int(memory[np.uintp(entry + CHILDREN)])
    if node == ranks.late_leaf:
        _write_late_score(ranks, memory)
    return int(below) + count_less(load_at(memory, node + FIRST, LEAF_WIDTH), value)


@part
def _queue_address(ranks: Record, window: int, place: int) -> int:
    slot = ranks.oldest + place
    slot -= window * (slot >= window)
    return slot // QUEUE_WIDTH * PAGE + QUEUE + slot % QUEUE_WIDTH


@part
def _descend(memory: np.ndarray, branch: int, rank: float) -> tuple[int, float]:
    """The child that holds a rank, and the rank within it."""
    entry = branch + count_less(load_at(memory, branch + ENDS, BRANCH_WIDTH), rank + 1)
    return int(memory[np.uintp(entry + CHILDREN)]), rank - memory[np.uintp(entry + ENDS - 1)]


@part
def _insert(ranks: Record, memory: np.ndarray, score: float) -> None:
    """Full nodes are split on the way down, so a parent always has room for another child."""
    _write_late_score(ranks, memory)
    if _is_full(memory, ranks.root, ranks.height, float(ranks.count)):
        ranks.height += 1
        root = _new_node(ranks, memory, ranks.height)
        memory[root + SIZE], memory[root + ENDS], memory[root + CHILDREN] = 1, ranks.count, ranks.root
        ranks.root = root
    node, height = ranks.root, ranks.height
    while height:
        ceilings = load_at(memory, node + CEILINGS, BRANCH_WIDTH)
        entry = node + count_less(ceilings, score)
        child = int(memory[np.uintp(entry + CHILDREN)])
        scores = memory[np.uintp(entry + ENDS)] - memory[np.uintp(entry + ENDS - 1)]
        if _is_full(memory, child, height - 1, scores):
            _split(ranks, memory, node, entry, height - 1)
        else:
            ends = load_at(memory, node + ENDS, BRANCH_WIDTH)
            store_at(memory, node + ENDS, ends + 1.0 - (score > ceilings))
            node, height = child, height - 1
    ranks.count += 1
    ranks.late_leaf, ranks.late_score = node, score
    if ranks.height < LARGE_HEIGHT:
        _write_late_score(ranks, memory)
    else:
        for offset in range(0, PAGE - CACHE_LINE, CACHE_LINE):
            prefetch(memory, node + offset)


@subroutine
def _write_late_score(ranks: Record, memory: np.ndarray) -> None:
    """Write the waiting score, if there is one, into its leaf.

    Each entry becomes the median of itself, the entry before it and the new score. That inserts the score in
    order without branching.
    """
    leaf = ranks.late_leaf
    if leaf != NOWHERE:
        scores, before = load_at(memory, leaf + FIRST, LEAF_WIDTH), load_at(memory, leaf + BEFORE, LEAF_WIDTH)
        # With min outermost, LLVM makes a masked store of this, which is slow on AMD processors.
        store_at(memory, leaf + FIRST, max(before, min(scores, ranks.late_score)))
        memory[np.uintp(leaf + SIZE)] += 1
        ranks.late_leaf = NOWHERE


@subroutine
def _split(ranks: Record, memory: np.ndarray, parent: int, entry: int, height: int) -> None:
    """Move the upper half of a child to a new sibling. `entry` is `parent` plus the child's index."""
    child, sibling = int(memory[entry + CHILDREN]), _new_node(ranks, memory, height)
    half = (BRANCH_WIDTH if height else LEAF_WIDTH) // 2
    for column in range(FIRST, QUEUE, 2 * half):
        for index in range(column, column + half):
            memory[sibling + index], memory[child + index + half] = memory[child + index + half], math.inf
    memory[child + SIZE] = memory[sibling + SIZE] = half
    stayed, ceiling = float(half), memory[child + FIRST + half - 1]
    if height:
        stayed, ceiling = memory[child + ENDS + half - 1], memory[child + CEILINGS + half - 1]
        store_at(memory, sibling + ENDS, load_at(memory, sibling + ENDS, BRANCH_WIDTH) - stayed)
    end = parent + int(memory[parent + SIZE])
    _insert_at(memory, entry + ENDS, end + ENDS, memory[entry + ENDS - 1] + stayed)
    _insert_at(memory, entry + CEILINGS, end + CEILINGS, ceiling)
    _insert_at(memory, entry + 1 + CHILDREN, end + CHILDREN, float(sibling))
    memory[parent + SIZE] += 1


@subroutine
def _insert_at(memory: np.ndarray, place: int, end: int, value: float) -> None:
    for address in range(np.uintp(place), np.uintp(end + 1)):
        memory[address], value = value, memory[address]


@part
def _is_full(memory: np.ndarray, node: int, height: int, scores: float) -> bool:
    """Whether a node is full. A leaf is judged by its parent's count, as it may not be in the cache."""
    return memory[np.uintp(node + SIZE)] == BRANCH_WIDTH if height else scores == LEAF_WIDTH


@subroutine
def _new_node(ranks: Record, memory: np.ndarray, height: int) -> int:
    ranks.last_page += 1
    node = ranks.last_page * PAGE
    memory[node + SIZE], memory[node + BEFORE] = 0, 0 if height else -math.inf
    for address in range(node + FIRST, node + QUEUE):
        memory[np.uintp(address)] = math.inf
    return node
