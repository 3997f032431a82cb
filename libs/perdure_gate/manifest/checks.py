"""The faults that a manifest shows by itself, once it has the right shape."""

import re
from collections.abc import Iterator, Sequence

from perdure_contracts import limits
from perdure_contracts.manifest import AgentSection, Authority, Manifest
from perdure_contracts.names import APP_NAME, is_type_name, suggest
from perdure_contracts.problems import Refusal
from perdure_gate.cards import Wallet
from perdure_gate.cards.grants import ENV_NAME, SECRET_NAME, TOOL_NAME, parse_grant
from perdure_gate.cards.hosts import host_pattern
from perdure_gate.cards.initial import BUILT_IN_ENV
from perdure_gate.cards.paths import in_system_folder
from perdure_gate.documents import Fault, Location
from perdure_gate.manifest import parts
from perdure_gate.manifest.files import file_faults
from perdure_gate.quoting import quoted


def faults_of(manifest: Manifest) -> Iterator[Fault]:
    yield from _app(manifest.app)
    yield from _modules(manifest.modules)
    for at, authority in parts.authorities(manifest):
        yield from _authority(at, authority)
    for at, name, agent in parts.agents(manifest):
        yield from _names(at, name, agent)
        yield from _env((*at, "env"), agent.env)
        yield from file_faults((*at, "files"), agent.files)
        yield from _card(at, agent, manifest.app)


def _app(app: str) -> Iterator[Fault]:
    if not app:
        yield ("app",), 'The app has no name. Give it one, as in "app: parcel".'
    elif not re.fullmatch(APP_NAME, app):
        fault = (
            f"{quoted(app)} is not an app's name. Begin with a letter, and use at most "
            f'{limits.APP_NAME_CHARS} lower-case letters (a to z), digits, "-" and "_".'
        )
        yield ("app",), fault + _if_valid(app.lower().replace(" ", "-"), APP_NAME)


def _modules(modules: Sequence[str]) -> Iterator[Fault]:
    if not modules:
        yield ("modules",), 'The app has no modules. For parcel.py, write "modules: [parcel]".'
    seen = set()
    for index, module in enumerate(modules):
        if module.endswith(".py") or not all(map(str.isidentifier, module.split("."))):
            dotted = module.removeprefix("./").removesuffix(".py").replace("/", ".")
            fault = f"{quoted(module)} is not a module's name. Write it as `import` takes it."
            yield ("modules", index), fault + _if_valid(dotted, r"(?!\d)\w+(\.(?!\d)\w+)*")
        elif module in seen:
            yield ("modules", index), f"{quoted(module)} is listed twice. Keep one."
        seen.add(module)


def _names(at: Location, agent_type: str, agent: AgentSection) -> Iterator[Fault]:
    if not is_type_name(agent_type):
        fault = "This is not an agent type. Write the name of its class, which has a capital first."
        yield at, fault + _if_valid(agent_type[:1].upper() + agent_type[1:], r"[A-Z]\w{0,99}")
    for tool in agent.tools:
        if not TOOL_NAME.fullmatch(tool):
            yield (*at, "tools", tool), "This is not a tool's name. Write the name of its function."


def _env(at: Location, env: dict[str, str]) -> Iterator[Fault]:
    for name, value in env.items():
        if not ENV_NAME.fullmatch(name):
            fault = 'A variable\'s name has ASCII letters, digits and "_", and no digit first.'
        elif name.startswith("PERDURE_"):
            fault = "Names that begin with PERDURE_ are set by perdure. Choose another."
        elif "\0" in value:
            fault = "A variable cannot hold a NUL character. Take it out."
        else:
            continue
        yield (*at, name), fault


def _authority(at: Location, authority: Authority) -> Iterator[Fault]:
    for index, hosts in enumerate(authority.network):
        if fault := _hosts_fault(hosts):
            yield (*at, "network", index), fault
    for key, names in (
        ("secretKeysReadable", authority.secret_keys_readable),
        ("secretKeysRevealable", authority.secret_keys_revealable),
    ):
        for index, name in enumerate(names):
            if not SECRET_NAME.fullmatch(name):
                yield (
                    (*at, key, index),
                    f"{quoted(name)} is not a secret's name. List each in full.",
                )


def _hosts_fault(hosts: str) -> str | None:
    if not hosts.isprintable():
        return f"{quoted(hosts)} is not a host. Take out the characters that cannot be seen."
    try:
        host_pattern(hosts)
    except Refusal as refusal:
        return refusal.detail
    return None


def _card(at: Location, agent: AgentSection, app: str) -> Iterator[Fault]:
    is_sound = True
    for where, text in parts.grants(at, agent):
        if fault := _grant_fault(text, agent, app):
            is_sound = False
            yield where, f"The grant {quoted(text)} can never match. {fault}"
    if is_sound and agent.initial_card:
        yield from _unreachable_hosts(at, agent, Wallet(app, [agent.initial_card]))


def _grant_fault(text: str, agent: AgentSection, app: str) -> str | None:
    try:
        grant = parse_grant(text, app)
    except Refusal as refusal:
        return refusal.detail
    match grant.kind, grant.target:
        case "filesystem", (first_name, *_):
            return in_system_folder(first_name)
        case "env", (str(name),) if name not in agent.env and name not in BUILT_IN_ENV:
            known = (*agent.env, *BUILT_IN_ENV)
            return f"The agent's env has no variable {quoted(name)}. {suggest(name, known)}"
    return None


def _unreachable_hosts(at: Location, agent: AgentSection, wallet: Wallet) -> Iterator[Fault]:
    for name, tool in agent.tools.items():
        for index, hosts in enumerate(tool.network):
            if not _hosts_fault(hosts) and wallet.upper_bound_excludes(hosts):
                grant = quoted(f"network(?agent) @ ?agent : connect : {hosts}")
                fault = (
                    f"The tool could never reach {quoted(hosts)}: the card's upper bound does not "
                    "permit it. Take it out, or see that in initialCard.upperBound no negative "
                    f"covers it, and that the positives, if there are any, include {grant}."
                )
                yield (*at, "tools", name, "network", index), fault


def _if_valid(guess: str, form: str) -> str:
    return f" Did you mean {quoted(guess)}?" if re.fullmatch(form, guess) else ""
