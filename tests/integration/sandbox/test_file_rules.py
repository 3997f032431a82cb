"""Cards that Landlock cannot say directly. The interpreter layer is off throughout."""

import os
import random
import shutil
from pathlib import Path

from perdure_contracts.manifest import Manifest
from perdure_gate.cards import Request, Wallet, initial_cards
from tests.integration.sandbox.workers import cards, outcome, under

KERNEL = ["kernel", "kernel,namespaces"]


def default_cards(site, **permissions):
    files = []
    for permission, paths in permissions.items():
        for path in paths:
            site.put(path[1:], "given")
            files.append({"path": path, "source": "x", "permissions": permission.replace("_", "-")})
    manifest = {"app": "parcel", "modules": ["app"], "agents": {"A": {"files": files}}}
    return initial_cards(Manifest.model_validate(manifest), "A")


def write(path):
    return outcome(Path(path).write_text, "changed")


@under(KERNEL)
def test_new_files_can_be_made_beside_a_read_only_one(site, layers):
    given = default_cards(site, read_only=["/workspace/config", "/workspace/data/input"])

    def action(_):
        made = [write("new"), write("data/new"), outcome(os.mkdir, "folder"), write("folder/new")]
        changed = [outcome(os.rename, "data", "old")]
        for path in ("config", "data/input"):
            outcome(os.chmod, path, 0o666)
            changed += [write(path), outcome(os.unlink, path), outcome(os.replace, "new", path)]
        tidied = [outcome(os.rename, "new", "data/moved"), outcome(shutil.rmtree, "folder")]
        return made, "ok" in changed, tidied, Path("config").read_text()

    # Only a mount can keep one file in a folder whose other entries may be removed.
    tidied = ["ok" if "namespaces" in layers else "EACCES"] * 2
    assert site.run(layers, action, cards=given) == [["ok"] * 4, False, tidied, "given"]
    assert (site.files / "workspace/data/input").read_text() == "given"


@under(KERNEL)
def test_the_default_card_can_use_its_listed_files_as_their_permissions_say(site, layers):
    shutil.rmtree(site.files / "protected")
    given = default_cards(site, read_only=["/data/input"], read_write=["/data/notes"])

    def action(worker):
        data = worker.root / "data"
        changes = [write(data / name) for name in ("notes", "input", "new")]
        return sorted(os.listdir(data)), (data / "input").read_text(), changes

    got = site.run(layers, action, cards=given)
    assert got == [["input", "notes"], "given", ["ok", "EACCES", "EACCES"]]


@under(KERNEL)
def test_a_denied_folder_inside_an_allowed_one_stays_shut(site, layers):
    site.put("workspace/secrets/key", "key")
    site.put("workspace/open/note")

    def action(_):
        secret = [outcome(open, "secrets/key"), outcome(os.listdir, "secrets")]
        secret += [write("secrets/new"), outcome(os.rename, "secrets", "open/secrets")]
        return "ok" in secret, write("open/new"), write("new")

    got = site.run(layers, action, cards=cards(["* /workspace/**"], ["* /workspace/secrets/**"]))
    assert got == [False, "ok", "ok" if "namespaces" in layers else "EACCES"]


@under(KERNEL)
def test_one_star_allows_files_but_no_folders(site, layers):
    def action(worker):
        out = worker.root / "out"
        return write(out / "new"), (out / "new").read_text(), outcome(os.mkdir, out / "deeper")

    got = site.run(layers, action, cards=cards(["* /out/*"]))
    assert got == ["ok", "changed", "EACCES"]


@under(KERNEL)
def test_a_link_among_the_files_gains_no_rule_for_its_target(site, layers):
    site.put("workspace/kept")
    (site.files / "workspace/door").symlink_to(site.home)
    (site.files / "workspace/inner").symlink_to("../protected")

    def action(_):
        return "ok" in (outcome(open, "door/token"), write("inner/safety-cable.txt"))

    assert not site.run(layers, action, cards=cards(["* /workspace/**"], ["* /**/key"]))


SEEDS = range(int(os.environ.get("PERDURE_SANDBOX_SEEDS", "20")))
NAMES = ("a", "b", "c")
SHAPES = [*NAMES, *(x + y for x in NAMES for y in NAMES), "aaa", "abc", "bab", "cca"]
PATHS = ["/".join(["/workspace", *shape]) for shape in SHAPES]
ATTEMPTS = [
    ("write", os.mkdir),
    ("write", lambda path: open(path, "a").close()),
    ("read", Path.read_bytes),
    ("list", os.listdir),
    ("delete", os.unlink),
    ("delete", os.rmdir),
]


def random_grant(chance):
    names = chance.choices([*NAMES, "*", "**"], k=chance.randint(0, 2))
    tail = chance.choice([[], ["**"]])
    verb = chance.choice(["*", "*", "read", "write", "list", "delete"])
    return f"{verb} " + "/".join(["/workspace", *names, *tail]).replace("**/**", "**")


@under(KERNEL)
def test_the_kernel_never_allows_what_a_random_card_denies(site, layers):
    successes = 0
    for seed in SEEDS:
        chance = random.Random(seed)
        allow = [random_grant(chance) for _ in range(3)] + ["* /workspace/**"] * (seed % 2)
        given = cards(allow, [random_grant(chance) for _ in range(chance.randint(0, 2))])
        shutil.rmtree(site.files)
        site.files.mkdir()
        for path in chance.sample(PATHS, 6):
            outcome(site.put, path[1:])

        def action(worker, chance=chance):
            done = []
            for _ in range(400):
                path, (verb, attempt) = chance.choice(PATHS), chance.choice(ATTEMPTS)
                if outcome(attempt, worker.root / path[1:]) == "ok":
                    done.append((verb, path))
            return done

        wallet = Wallet("parcel", given)
        done = site.run(layers, action, cards=given)
        excess = [use for use in done if not wallet.allows(Request("filesystem", *use))]
        assert not excess, f"seed {seed}: {given}"
        successes += len(done)
    assert successes > 10 * len(SEEDS)
