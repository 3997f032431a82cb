"""What a manifest names, checked against the app's files and against its code."""

from collections.abc import Collection, Iterator

from perdure_contracts.manifest import Manifest, MiddlewareSection
from perdure_contracts.names import suggest
from perdure_contracts.revisions import Definitions
from perdure_gate.cards.grants import Grant, parse_grant
from perdure_gate.documents import Fault, Location
from perdure_gate.manifest import parts
from perdure_gate.quoting import quoted


def missing_sources(manifest: Manifest, names: Collection[str]) -> Iterator[Fault]:
    modules = {
        name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        for name in names
        if name.endswith(".py") and name.count(".") == 1
    }
    for index, module in enumerate(manifest.modules):
        if module not in modules:
            path = module.replace(".", "/")
            fault = f"The app's folder has neither {path}.py nor {path}/__init__.py."
            yield ("modules", index), f"{fault} {suggest(module, modules)}"
    for at, _, agent in parts.agents(manifest):
        for index, file in enumerate(agent.files):
            if file.source not in names:
                yield (*at, "files", index, "source"), _no_such_file(file.source, names)


def missing_definitions(manifest: Manifest, code: Definitions) -> Iterator[Fault]:
    for at, name, agent in parts.agents(manifest):
        yield from _lookup(at, "agent type", name, code.agents)
        for tool in agent.tools:
            yield from _lookup((*at, "tools", tool), "tool", tool, code.tools)
        for where, text in parts.grants(at, agent):
            for _, fault in _granted(where, parse_grant(text, manifest.app), manifest.app, code):
                yield where, f"The grant {quoted(text)} can never match. {fault}"
    for at, section in parts.authorities(manifest):
        if isinstance(section, MiddlewareSection):
            yield from _lookup((*at, "name"), "middleware", section.name, code.middleware)


def _no_such_file(source: str, names: Collection[str]) -> str:
    if any(name.startswith(f"{source}/") for name in names):
        return f"{quoted(source)} is a folder. List each of its files."
    return f"The app's folder has no file {quoted(source)}. {suggest(source, names)}"


def _granted(at: Location, grant: Grant, app: str, code: Definitions) -> Iterator[Fault]:
    """Another app's types are not checked, since it may be deployed later."""
    match grant.kind, grant.target:
        case "tool", (str(tool),):
            yield from _lookup(at, "tool", tool, code.tools)
        case "agent", (its_app, str(name), _) if its_app == app and name not in code.agents:
            yield from _lookup(at, "agent type", name, code.agents)
        case "agent", (its_app, str(name), str(method)) if its_app == app:
            yield from _lookup(at, f"{name} method", method, code.agents[name].methods)
        case "agent", (its_app, _, str(method)) if its_app == app:
            methods = {method for agent in code.agents.values() for method in agent.methods}
            yield from _lookup(at, "method", method, methods)


def _lookup(at: Location, what: str, name: str, known: Collection[str]) -> Iterator[Fault]:
    if name not in known:
        yield at, f"The app's modules define no {what} {quoted(name)}. {suggest(name, known)}"
