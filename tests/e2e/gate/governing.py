from pathlib import Path

from perdure._policy import Policy

RULES = Path(__file__).with_name("rules.yaml").read_text()


async def apply(api, more=""):
    await Policy(api).apply((RULES + more).encode())


def only_for(agent, when, action="action: block"):
    return f"  - id: for-one\n    when: session.id == '{agent.id}' && {when}\n    {action}\n"
