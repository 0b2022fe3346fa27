"""Reading on threads while the caller scores what has been read."""

from __future__ import annotations

import contextlib
import queue
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias, TypeVar

Item = TypeVar("Item")
_Channel: TypeAlias = "queue.Queue[Item | BaseException | None]"
"""One stream's items, and then None or the error that ended it."""


@contextlib.contextmanager
def read_ahead(streams: Iterable[Iterator[Item]], threads: int, window: int) -> Iterator[Iterator[Item]]:
    """The streams' items in order, while threads work on up to ``window`` streams. They start at once."""
    stop = threading.Event()
    unstarted = iter(streams)
    channels: deque[_Channel[Item]] = deque()

    def put(channel: _Channel[Item], item: Item | BaseException | None) -> None:
        while not stop.is_set():  # Never wait for good: the caller may have left.
            with contextlib.suppress(queue.Full):
                return channel.put(item, timeout=0.1)

    def work(stream: Iterator[Item], channel: _Channel[Item]) -> None:
        try:
            while not stop.is_set() and (item := next(stream, None)) is not None:
                put(channel, item)
            put(channel, None)
        except BaseException as error:
            put(channel, error)

    def start_streams() -> None:
        while len(channels) < window and (stream := next(unstarted, None)) is not None:
            channels.append(queue.Queue(2))
            pool.submit(work, stream, channels[-1])

    def in_order() -> Iterator[Item]:
        while channels:
            while (item := channels[0].get()) is not None:
                if isinstance(item, BaseException):
                    raise item
                yield item
            channels.popleft()
            start_streams()

    with ThreadPoolExecutor(threads) as pool:
        try:
            start_streams()
            yield in_order()
        finally:
            stop.set()
