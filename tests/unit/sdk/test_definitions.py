from datetime import timedelta
from types import ModuleType

import pytest
from pydantic import SecretStr

import perdure
from perdure import DefinitionError, Mode, Retry, Snapshot
from perdure._definitions import App, agent_definition


def method():
    async def run(self): ...

    return run


def agent(name="Agent", members=None, **options):
    return perdure.agent(**options)(type(name, (), {"run": method()} | (members or {})))


def own_format():
    return {"s": perdure.save(lambda self: b""), "l": perdure.load(lambda self, data, v: None)}


def tool(**options):
    def work(): ...

    return perdure.tool(**options)(work)


def app_of(**members):
    module = ModuleType("main")
    vars(module).update(members)
    return App.of([module])


def yields():
    yield


def takes_any(*args): ...
def takes_secret(password: SecretStr): ...
def takes_module(module: ModuleType): ...
def takes_unknown(thing: "Missing"): ...  # noqa: F821


EPHEMERAL = {"mode": Mode.EPHEMERAL}

MISTAKES = {
    "a class with a capital": lambda: agent("lower"),
    "goes on a class": lambda: perdure.agent(method()),
    "needs a perdure.Mode": lambda: agent(mode="ephemeral"),
    "and a perdure.Snapshot": lambda: agent(snapshot=10),
    "name and nothing else": lambda: agent(members={"__init__": lambda self, a, b: None}),
    "nothing to invoke": lambda: agent(members={"run": lambda self: None}),
    "Move it out of the class": lambda: agent(members={"work": tool()}),
    "must be a public async def": lambda: agent(members={"_look": perdure.read_only(method())}),
    "with no other mark": lambda: perdure.read_only(perdure.save(method())),
    "read_only goes on a method": lambda: perdure.read_only(property(method())),
    "snapshots: invocations": lambda: agent(snapshot=Snapshot.every(0)),
    "snapshots: seconds": lambda: agent(snapshot=Snapshot.periodic(timedelta(0))),
    "needs one @perdure.save": lambda: agent(members={"s": own_format()["s"]}),
    "data: bytes, version: int": lambda: agent(
        members=own_format() | {"l": perdure.load(method())}
    ),
    "no state for look": lambda: agent(members={"look": perdure.read_only(method())}, **EPHEMERAL),
    "no state to snapshot": lambda: agent(snapshot=Snapshot.DEFAULT, **EPHEMERAL),
    "Drop the snapshots": lambda: agent(members=own_format(), **EPHEMERAL),
    "is not an agent": lambda: agent_definition(type("Child", (agent(),), {})),
    "on a named function": lambda: perdure.tool(lambda: None),
    "has one result": lambda: perdure.tool(yields),
    "Write perdure.Retry": lambda: tool(retry=3),
    "cannot retry": lambda: tool(retry=Retry(), at_most_once=True),
    "work: attempts": lambda: tool(retry=Retry(attempts=0)),
    "work: timeout": lambda: tool(timeout=0),
    "one JSON object": lambda: perdure.tool(takes_any),
    "Middleware needs a name": lambda: perdure.middleware(method()),
    "as async def": lambda: perdure.middleware("m")(lambda call, underlying: None),
    'two tools named "work"': lambda: app_of(a=tool(), b=tool()),
    "as asterisks": lambda: app_of(t=perdure.tool(takes_secret)).describe(),
    "takes_module cannot be turned": lambda: app_of(t=perdure.tool(takes_module)).describe(),
    "'Missing' is not defined": lambda: app_of(t=perdure.tool(takes_unknown)).describe(),
}


@pytest.mark.parametrize("said", MISTAKES)
def test_a_mistaken_definition_says_what_to_write(said):
    with pytest.raises(DefinitionError) as caught:
        MISTAKES[said]()
    assert said in str(caught.value)


def test_only_public_async_methods_can_be_invoked():
    members = {"_own": method(), "plain": lambda self: None, "look": perdure.read_only(method())}
    members |= own_format() | {"s": perdure.save(version=2)(method())}
    definition = agent_definition(agent(members=members, snapshot=Snapshot.every(3)))
    described = definition.describe()
    assert {name: m.read_only for name, m in described.methods.items()} == {
        "look": True,
        "run": False,
    }
    assert (described.snapshot.invocations, definition.own_format.version) == (3, 2)


async def test_what_needs_an_agent_or_a_tool_says_so_outside_one():
    for use in (perdure.idempotency_key, lambda: perdure.path("a"), lambda: perdure.progress(1)):
        with pytest.raises(perdure.PerdureError, match="works only inside"):
            use()
    for awaited in (tool()(), perdure.promise("p")):
        with pytest.raises(perdure.PerdureError, match="works only inside an agent"):
            await awaited
