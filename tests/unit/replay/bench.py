"""An agent on the bare replay core, with a list for its log and the test for its executor."""

import json

from perdure._definitions import agent_definition
from perdure._hosting import effects
from perdure._hosting.agents import HostedAgent
from perdure_contracts import entries as e
from perdure_contracts.base import SECOND
from perdure_replay import intercept, transitions
from perdure_replay.state import AgentState

BORN = 1_900_000_000 * SECOND


class _NoFiles:
    def __init__(self):
        self.modified = {}

    def portable(self, text):
        return text


class Bench:
    def __init__(self, cls, log=None, name="a"):
        """With a `log`, this is a recovery."""
        intercept.install()
        effects.install()
        agent = f"app/{cls.__name__}/{name}"
        self.log = list(log or [e.Create(at=BORN, agent=agent, incarnation=name, revision="r")])
        self.state = AgentState()
        for entry in self.log:
            transitions.apply(self.state, entry)
        self.agent = HostedAgent(agent_definition(cls), self.log[0], _NoFiles(), ())
        try:
            self.agent.feed(self.log[1:])
        except BaseException:
            self.agent.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.agent.close()

    @property
    def machine(self):
        return self.agent.machine

    def add(self, entry, at=None):
        entry = entry.model_copy(update={"index": len(self.log), "at": at or self.log[-1].at})
        self.log.append(entry)
        transitions.apply(self.state, entry)
        self.agent.feed([entry])
        return entry

    def turn(self, event, at=None):
        """Deliver an event, and log what the code does."""
        self.add(event, at)
        for output in self.machine.outputs:
            self.add(output)

    def invoke(self, method, **args):
        key = str(len(self.log))
        invoke = e.Invoke(key=key, method=method, args=json.dumps(args), digest="", caller="")
        self.turn(e.Begin(invocation=self.add(invoke).index))

    def answer(self, label, value=None, at=None):
        """End the open call whose one argument is `label`."""
        (start,) = (index for index, args in self.open_calls.items() if args == label)
        result = json.dumps(label if value is None else value)
        self.turn(e.End(start=start, outcome="ok", result=result), at)

    @property
    def open_calls(self):
        return {i: json.loads(call.start.args)["label"] for i, call in self.state.calls.items()}

    @property
    def calls(self):
        return [json.loads(entry.args)["label"] for entry in self.log if entry.kind == "start"]

    @property
    def finish(self):
        return next((entry for entry in reversed(self.log) if entry.kind == "finish"), None)

    @property
    def result(self):
        assert self.finish.outcome == "ok", self.finish.error
        return json.loads(self.finish.result)
