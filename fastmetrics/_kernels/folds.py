"""Loops that give rows their folds, and turn folds into index arrays.

Indices are cast to uint64, because a check for negative ones would stop a loop from vectorising.
"""

from __future__ import annotations

import numpy as np

from fastmetrics._kernels.compile import In, Out, kernel

_BLOCK = 64


@kernel
def count_up(first: int, out: Out) -> None:
    """``first, first + 1, ...``"""
    for i in range(out.size):
        out[i] = first + i


@kernel
def count(ids: In, fold: int) -> int:
    """The rows in a fold, among fewer than 2**31."""
    total = np.int32(0)  # Twice as many fit in a vector as of int64.
    for i in range(ids.size):
        total = np.int32(total + (np.int32(ids[i]) == np.int32(fold)))
    return int(total)


@kernel
def separate(ids: In, fold: int, first: int, train: Out, test: Out) -> None:
    """Fill ``test`` with the fold's rows and ``train`` with the others, numbered from ``first``.

    Each row is written to both and one cursor moves on, so the loop has no branch to mispredict.
    """
    row = tests = 0  # So ``row - tests`` rows have gone to ``train``.
    # With many folds, most blocks hold no test row, and are numbered without looking at each row.
    sparse = test.size * _BLOCK < ids.size
    while tests < test.size and row - tests < train.size:
        size = min(test.size - tests, train.size - row + tests)  # Neither can overflow in this many rows.
        if sparse:
            if row + _BLOCK <= ids.size:
                found = False
                for i in range(_BLOCK):
                    found |= np.int32(ids[np.uint64(row + i)]) == np.int32(fold)
                if not found:
                    for i in range(_BLOCK):
                        train[np.uint64(row - tests + i)] = first + row + i
                    row += _BLOCK
                    continue
            size = min(size, _BLOCK)
        for at in range(row, row + size):
            test[np.uint64(tests)] = train[np.uint64(at - tests)] = first + at
            tests += ids[np.uint64(at)] == fold
        row += size
    for i in range(test.size - tests):  # One part is full, so the rest of the rows belong to the other.
        test[np.uint64(tests + i)] = first + row + i
    for i in range(train.size - row + tests):
        train[np.uint64(row - tests + i)] = first + row + i


@kernel
def separate_groups(codes: In, is_tested: In, train: Out, test: Out) -> None:
    """As ``separate``, for the rows of several groups. Both parts need one spare place at their end."""
    tests = np.uint64(0)
    for row in range(np.uint64(codes.size)):
        test[tests] = train[row - tests] = row
        tests += is_tested[np.uint64(codes[row])]


def _count_around(skipped: In, first: int, out: Out) -> None:
    """``first, first + 1, ...`` without the ascending numbers in ``skipped``."""
    start = 0
    for passed in range(skipped.size + 1):
        stop = skipped[passed] - first - passed if passed < skipped.size else out.size
        for i in range(start, stop):
            out[np.uint64(i)] = first + passed + i
        start = stop


count_around = kernel(_count_around)


@kernel
def next_choices(choice: Out, count: int, out: Out) -> int:
    """Fill ``out`` with the ascending choices of numbers below ``count`` that follow ``choice``, in sorted order.

    Returns how many there were. ``choice`` becomes the last of them.
    """
    size = choice.size
    for line in range(out.shape[0]):
        moved = size - 1
        while moved >= 0 and choice[moved] == count - size + moved:  # It is as high as it can be.
            moved -= 1
        if moved < 0:
            return line
        choice[moved] += 1
        for place in range(size):
            if place > moved:
                choice[place] = choice[place - 1] + 1
            out[line, place] = choice[place]
    return out.shape[0]


@kernel
def hold_out_sets(choices: In, members: In, bounds: In, splits: Out, sizes: Out) -> None:
    """For each choice of groups, a line of ``splits`` with their rows and then the others, both ascending.

    Group g has the ascending rows ``members[bounds[g]:bounds[g + 1]]``. ``sizes`` gets the numbers of tested rows.
    """
    for split in range(sizes.size):
        line, tested = splits[split], 0
        for place in range(choices.shape[1]):
            group = choices[split, place]
            tested = _merge_into(line, tested, members[bounds[group] : bounds[group + 1]])
        _count_around(line[:tested], 0, line[tested:])
        sizes[split] = tested


def _merge_into(line: Out, filled: int, added: In) -> int:
    """Merge two ascending lists from their ends, so that the first stays in place. Returns their joint length."""
    old, new = filled, added.size
    while new > 0:
        if old > 0 and line[old - 1] > added[new - 1]:
            line[old + new - 1] = line[old - 1]
            old -= 1
        else:
            line[old + new - 1] = added[new - 1]
            new -= 1
    return filled + added.size


@kernel
def deal(runs: In, folds: int, first: int, last: int, out: Out) -> None:
    """Fill each (start, size) run with ascending folds, in the shares of one round-robin over all runs.

    Only the places ``first..last`` are written.
    """
    turn = 0  # The fold that gets the next row of the round-robin.
    for run in range(runs.shape[0]):
        at, size = runs[run, 0], runs[run, 1]
        share, extra = size // folds, size % folds
        for fold in range(folds):
            # The ``extra`` folds from ``turn`` on, wrapping around at the last, get one row more.
            gets_extra = turn <= fold < turn + extra or fold + folds < turn + extra
            length = share + gets_extra
            for i in range(max(at, first), min(at + length, last)):
                out[np.uint64(i)] = fold
            at += length
        turn = (turn + extra) % folds


@kernel
def pick(codes: In, cursors: Out, values: In, out: Out) -> None:
    """Read each row's value at its code's cursor, and advance that: a counting sort undone."""
    for i in range(codes.size):
        code = np.uint64(codes[i])
        at = cursors[code]
        cursors[code] = at + 1
        out[i] = values[np.uint64(at)]


@kernel
def appear(codes: In, seen: Out, found: int, order: Out) -> int:
    """Append the codes not yet seen to the ``found`` in ``order``, until it is full."""
    for i in range(codes.size):
        code = np.uint64(codes[i])
        if not seen[code]:
            seen[code] = True
            order[found] = code
            found += 1
            if found == order.size:
                break
    return found


@kernel
def join(values: In, starts: In, sizes: In, out: Out) -> None:
    """Copy runs of ``values`` end to end."""
    at = 0
    for run in range(starts.size):
        start, size = starts[run], sizes[run]
        for i in range(size):
            out[np.uint64(at + i)] = values[np.uint64(start + i)]
        at += size


@kernel
def fill_lightest(order: In, sizes: In, heap: Out, out: Out) -> None:
    """Put each group into the first fold with fewest rows. ``heap`` holds ``rows << 31 | fold``."""
    for i in range(order.size):
        group = order[i]
        out[group] = heap[0] & 0x7FFFFFFF
        entry = heap[0] + (sizes[group] << 31)  # The fold is heavier now, and sinks to its new place.
        at, child = 0, 1
        while child < heap.size:
            child += heap[min(child + 1, heap.size - 1)] < heap[child]  # The lighter one, without a branch.
            if entry < heap[child]:
                break
            heap[at] = heap[child]
            at, child = child, 2 * child + 1
        heap[at] = entry
