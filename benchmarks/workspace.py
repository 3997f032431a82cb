"""The rules and the calls of a made-up large workspace, from a seed."""

import random
import string

from perdure_contracts.calls import Call
from perdure_contracts.rules import Rule

_PROGRAMS = (
    "git git git npm npm pip docker kubectl make cargo go aws gcloud terraform helm psql curl ssh "
    "rm cp mv cat grep ls sed python node uv gh az rsync tar chmod find systemctl"
)
_VERBS = (
    "push pull status diff log commit install run test build apply delete get list exec publish "
    "destroy login create update sync reset clean add remove start stop show describe copy"
)
_NOUNS = (
    "billing payroll search ledger orders users vault audit mail reports media infra deploy cache "
    "tickets crm metrics legal support identity gateway mobile pricing catalog backups"
)
_POOLS = {
    "program": _PROGRAMS.split(),
    "verb": _VERBS.split(),
    "noun": _NOUNS.split(),
    "flag": [f"--{word}" for word in (*_VERBS.split(), "force", "all", "yes", "hard", "prod")],
    "ext": ["py", "ts", "md", "json", "yaml", "go", "rs", "sql", "pem", "tf", "env", "key"],
    "field": ["amount", "limit", "count", "rows", "days", "size", "replicas", "priority"],
    "team": [f"team{number}" for number in range(40)],
    "number": [str(number) for number in range(100, 1000)],
}

# Each with its share in a hundred rules. `<name>` is drawn from a pool.
_RULES = {
    'commands.exists(c, c.program == "<program>" && "<verb>" in c.args && "<flag>" in c.args)': 16,
    'commands.exists(c, c.program in ["<program>", "<program>"] '
    '&& c.args.exists(a, a.matches("^<flag>(=.*)?$")))': 8,
    'commands.exists(c, c.args.exists(a, a.contains("<noun>-<team>")))': 5,
    'paths.exists(p, p.startsWith("/srv/<noun>/<team>/"))': 10,
    'tool.kind == "write" && paths.exists(p, p.endsWith("/<noun>/<verb>.<ext>"))': 6,
    'paths.exists(p, p.matches("/<noun>/[^/]*<team>[.](<ext>|<ext>)$"))': 6,
    'hosts.exists(h, h == "<noun>.<team>.example" || h.endsWith(".<noun>.<team>.example"))': 8,
    'tool.name == "<verb>_<noun>" && has(args.<field>) && args.<field> > <number>': 14,
    'tool.server == "<noun>" && tool.name.startsWith("<verb>_") && user.name != "<team>"': 6,
    'has(args.query) && args.query.lowerAscii().contains("<verb> table <noun>")': 5,
    'has(args.content) && args.content.matches("(?i)<noun>_<verb>_key *= *[a-z0-9]{20}")': 4,
    '"read-<noun>" in session.labels && hosts.exists(h, !h.endsWith(".<team>.example"))': 4,
    'cwd.contains("/<noun>/<team>") && (opaque || size(commands) > 3)': 3,
    # The rest require no word or pattern by which an index could find them.
    '!user.name.startsWith("team") && machine.name != "<noun>-<number>"': 2,
    "size(paths) + size(hosts) > <number>": 1,
    '!paths.all(p, p.startsWith("/") || p.endsWith(".<ext>"))': 1,
    "size(args) > 0 && (has(args.<field>) ? args.<field> > <number>00 : false)": 1,
}
_COMMANDS = (
    "<program> <verb> <flag>",
    "<program> <verb> src/<noun>/<word>.<ext>",
    "cd /srv/<noun>/<team> && <program> <verb> <word> <flag> | grep <word>",
    "<program> <verb> <flag> <word>; <program> <verb> ./<word>.<ext> > /tmp/<word>.log",
    "curl -s https://<noun>.<team>.example/<word> | python -m json.tool",
)


def random_rules(chance: random.Random, count: int) -> list[Rule]:
    forms = [form for form, share in _RULES.items() for _ in range(share)]
    return [
        Rule(
            id=f"rule-{number}",
            when=_filled(chance, forms[number % len(forms)]),
            action=chance.choice(["flag", "flag", "ask", "block"]),
            reason="The workspace does not allow this.",
        )
        for number in range(count)
    ]


def random_call(chance: random.Random) -> Call:
    """Half are shell calls, three in ten are on files, and the rest are to other tools."""

    def fill(text: str) -> str:
        return _filled(chance, text)

    path = fill("/srv/<noun>/<team>/src/<word>.<ext>")
    content = "".join(fill("<noun>_<word> = <verb>(<number>)\n") for _ in range(40))
    other = {"name": fill("<verb>_<noun>"), "kind": "mcp", "server": fill("<noun>")}
    tool, args = chance.choices(
        [
            ({"name": "Bash", "kind": "shell"}, {"command": fill(chance.choice(_COMMANDS))}),
            ({"name": "Read", "kind": "read"}, {"file_path": path}),
            ({"name": "Write", "kind": "write"}, {"file_path": path, "content": content}),
            ({"name": "Fetch", "kind": "fetch"}, {"url": fill("https://<noun>.<team>.example/")}),
            (other, {fill("<field>"): chance.randrange(1000), "query": fill("SELECT <word>")}),
        ],
        weights=[50, 20, 10, 5, 15],
    )[0]
    return Call(
        source="hook",
        tool=tool,
        args=args,
        cwd=fill("/home/dev/<noun>/<word>"),
        user={"name": fill("<team>"), "home": "/home/dev"},
        session={"labels": [fill("read-<noun>")] if chance.random() < 0.2 else []},
    )


def _filled(chance: random.Random, text: str) -> str:
    """A rule's fields are all one, so that its `has` guards the field that it reads."""
    text = text.replace("<field>", chance.choice(_POOLS["field"]))
    for name, pool in _POOLS.items():
        while f"<{name}>" in text:
            text = text.replace(f"<{name}>", chance.choice(pool), 1)
    while "<word>" in text:
        text = text.replace("<word>", "".join(chance.choices(string.ascii_lowercase, k=8)), 1)
    return text
