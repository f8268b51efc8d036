"""Cutting a stream of bytes into blocks of whole lines, and a job's log into its steps."""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from shunter.joblogs.text import decode, visible

_BLOCK = 32 << 10
_LONGEST_LINE = 16 << 10  # the rest of a line that outgrows a block is dropped
_TAIL = 4 << 20  # bytes at the end of a step that are kept whatever they hold
_EARLIER = 4 << 20  # and bytes before those, of the blocks that hold an error

_RUN = b"##[group]Run "
_CLEANUP = b"Post job cleanup."
_ERROR = b"##[error]"
# A script can open a group named "Run …" too. The runner's goes on with the script or the inputs.
_START = re.compile(
    rb"##\[group\]Run ([^\r\n]*+)(?=(\r?\n(?:[^\t\n]*+\t[^\t\n]*+\t)?(?:\S{19,32}Z )?"
    rb"(?:(?:\x1b|\^\[)\[36;1m|with:|env:|shell: |##\[endgroup\]|\1\r?\n))?)"
)
_END = re.compile(rb"##\[group\]Run |Post job cleanup\.|Cleaning up orphan processes")
_ENDED = re.compile(rb"##\[error\](?:Process completed with exit code|The operation was canceled)")


@dataclass(frozen=True, slots=True)
class Block:
    first: int  # the number of its first line
    data: bytes  # ends with a line feed

    @property
    def end(self) -> int:
        return self.first + self.data.count(b"\n")

    def split(self, offset: int) -> tuple["Block", "Block"]:
        """The lines before the one at `offset`, and the rest."""
        offset = self.data.rfind(b"\n", 0, offset) + 1
        head = Block(self.first, self.data[:offset])
        return head, Block(head.end, self.data[offset:])


class Blocks:
    """Where a block ends depends on the log alone, and not on the sizes of the chunks."""

    def __init__(self) -> None:
        self._pending = b""
        self._line = 1

    def feed(self, chunk: bytes) -> Iterator[Block]:
        view = memoryview(chunk)
        while view:
            room = _BLOCK - len(self._pending)
            self._pending += view[:room]
            view = view[room:]
            if len(self._pending) < _BLOCK:
                return
            end = self._pending.rfind(b"\n") + 1
            last = self._pending.rfind(b"\n", 0, max(end - 1, 0)) + 1
            if last and _RUN in self._pending[last:end]:
                end = last  # a step's start is known by two lines
            if end:
                yield self._take(end)
            else:
                self._pending = self._pending[:_LONGEST_LINE]

    def finish(self) -> Iterator[Block]:
        if self._pending:
            self._pending = self._pending.removesuffix(b"\n") + b"\n"
            yield self._take(len(self._pending))

    def _take(self, size: int) -> Block:
        block = Block(self._line, self._pending[:size])
        self._pending, self._line = self._pending[size:], block.end
        return block


class Step:
    """A step's lines, in bounded memory: its end, and the earlier blocks that `matters` picks."""

    def __init__(self, matters: Callable[[Block], bool]) -> None:
        self.has_error = False  # the runner tagged a line as one
        self.ended = False  # the runner said that the step failed
        self.partial = False
        self._matters = matters
        self._earlier: list[Block] = []
        self._tail: deque[Block] = deque()
        self._size = 0

    def add(self, block: Block) -> None:
        if not block.data:
            return
        self._tail.append(block)
        self._size += len(block.data)
        while self._size > _TAIL:
            oldest = self._tail.popleft()
            self._size -= len(oldest.data)
            if len(self._earlier) * _BLOCK >= _EARLIER:
                self.partial = True
            elif not self._earlier or self._matters(oldest):
                self._earlier.append(oldest)

    @property
    def blocks(self) -> list[Block]:
        return [*self._earlier, *self._tail]


class Steps:
    """Gives each step in which the runner tagged an error, as it ends. The others are dropped."""

    def __init__(self, matters: Callable[[Block], bool]) -> None:
        self._matters = matters
        self.current = Step(matters)

    def feed(self, block: Block) -> Iterator[Step]:
        while block.data:
            step, after = self.current, 0
            if not step.has_error:
                error = block.data.find(_ERROR)
                start = _last_start(block.data[:error] if error >= 0 else block.data)
                if start >= 0:
                    block = block.split(start)[1]
                    step = self.current = Step(self._matters)
                if error < 0:
                    step.add(block)
                    return
                step.has_error, after = True, block.data.find(_ERROR)
            end = _end_of(step, block.data, after)
            if end is None:
                step.add(block)
                return
            rest, block = block.split(end)
            step.add(rest)
            self.current = Step(self._matters)
            yield step


def _starts(data: bytes, offset: int = 0) -> Iterator[int]:
    return (found.start() for found in _START.finditer(data, offset) if found[2])


def _last_start(data: bytes) -> int:
    return max(max(_starts(data), default=-1), data.rfind(_CLEANUP))


def _end_of(step: Step, data: bytes, error: int) -> int | None:
    after = data.find(b"\n", error) if error or data.startswith(_ERROR) else 0
    start = next(_starts(data, after), None)
    limit = len(data) if start is None else start
    ended = _ENDED.search(data, error, limit)
    step.ended = step.ended or ended is not None
    if step.ended:
        end = _END.search(data, max(after, ended.end() if ended else 0))
        return end.start() if end else None
    cleanup = data.find(_CLEANUP, after, limit)
    return cleanup if cleanup >= 0 else start


class Lines:
    """A step's lines by number. One that was not kept is empty."""

    def __init__(self, blocks: list[Block]) -> None:
        self._blocks = blocks
        self._firsts = [block.first for block in blocks]
        self._decoded: dict[int, list[str]] = {}
        self.first = blocks[0].first if blocks else 1
        self.last = blocks[-1].end - 1 if blocks else 0

    def __getitem__(self, number: int) -> str:
        index = bisect_right(self._firsts, number) - 1
        if index < 0:
            return ""
        if index not in self._decoded:
            if len(self._decoded) >= 16:
                del self._decoded[next(iter(self._decoded))]
            self._decoded[index] = decode(self._blocks[index].data).split("\n")
        lines, offset = self._decoded[index], number - self._firsts[index]
        return visible(lines[offset]) if offset < len(lines) else ""
