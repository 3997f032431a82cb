import asyncio
import contextvars

import anyio

from perdure import _integrations
from perdure_replay.entropy import Entropy
from perdure_replay.loop import DeterministicLoop


def run(work):
    _integrations.install()
    loop = DeterministicLoop(Entropy("seed"), 0, print)
    with loop.current():
        task = loop.create_task(work)
        loop.run_until_idle()
    return task.result()


def test_nested_scopes_are_cancelled_in_the_order_in_which_they_were_entered():
    cancelled = []

    async def wait(number):
        with anyio.CancelScope():
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.append(number)

    async def main():
        async with anyio.create_task_group() as group:
            for number in range(30):
                group.start_soon(wait, number)
            await anyio.sleep(0)
            group.cancel_scope.cancel()

    run(main())
    assert cancelled == list(range(30))


def test_work_for_a_thread_runs_on_the_loop_in_a_copy_of_the_context():
    variable = contextvars.ContextVar("variable")

    def work(value):
        seen = variable.get()
        variable.set(value)
        return seen, asyncio.get_running_loop()

    async def main():
        variable.set("outer")
        seen = await anyio.to_thread.run_sync(work, "inner")
        return seen == ("outer", asyncio.get_running_loop()), variable.get()

    assert run(main()) == (True, "outer")
