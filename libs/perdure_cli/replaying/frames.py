"""The frames of a waiting agent, in the form that a post-mortem debugger takes."""

from collections.abc import Iterator
from types import FrameType, TracebackType
from typing import Any

from perdure_replay.divergence import describe_frame
from perdure_replay.loop import DeterministicLoop


def waiting_at(loop: DeterministicLoop, source: str) -> TracebackType | None:
    """The app's frames of the task that waits at `source`, or else of the method itself."""
    stacks = [stack for task in loop.tasks if (stack := list(_frames(task.get_coro())))]
    there = (stack for stack in stacks if describe_frame(stack[-1]) == source)
    traceback = None
    for frame in reversed(next(there, stacks[0] if stacks else [])):
        traceback = TracebackType(traceback, frame, frame.f_lasti, frame.f_lineno)
    return traceback


def _frames(awaited: Any) -> Iterator[FrameType]:
    while frame := getattr(awaited, "cr_frame", None):
        if describe_frame(frame):
            yield frame
        awaited = awaited.cr_await
