"""The shop's agent, and its page."""

import os
import signal
from urllib.parse import quote

from perdure._holds import Holds
from perdure._policy import Policy
from tests.support.holds import held

RULES = b"""
rules:
  - id: big-refunds
    when: tool.name == "refund" && args.amount > 500
    action: ask
    wait: 1h
    reason: A refund over 500 needs a person.
"""


def page_of(agent, tab=""):
    app, kind, name = agent.id.split("/", 2)
    return f"/agents/{app}/{kind}/{quote(name, safe='')}{tab and '/'}{tab}"


async def hold_a_refund(agent, outside, pace=0):
    """Replaces the stack's rules. Returns the invocation's key, and the hold."""
    await Policy(agent.api).apply(RULES, "rules.yaml")
    outside.hold("refund")
    key = await agent.send("take_back", order="B-52", port=outside.port, pace=pace)
    return key, await held(agent)


async def approve_and_kill(stack, agent, outside, hold):
    """SIGKILL every executor in the middle of the refund. Returns the id of the agent's."""
    await Holds(agent.api).decide(hold, "approve", "Checked with the customer.")
    await outside.seen("refund")
    executor = (await agent.api.show_agent(agent.id))["executor"]
    for pid in stack.pids("executor"):
        os.kill(pid, signal.SIGKILL)
    await outside.seen("refund", 2)
    return executor
