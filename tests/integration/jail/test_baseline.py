import os
import shlex
import socket

import pytest

from tests.integration.jail.cells import SECRET, Cell

CREDENTIALS = """
    .ssh/id_ed25519 .ssh/work/deploy .gnupg/private-keys-v1.d/A.key .aws/credentials
    .config/gcloud/credentials.db .azure/tokens.json .kube/config .docker/config.json .netrc
    .mozilla/firefox/p/cookies.sqlite .config/google-chrome/Default/Cookies
    .perdure/client.json .perdure/guard/keys.json
"""
PERSISTENT = """
    .bashrc .profile .zshenv .config/fish/config.fish .config/systemd/user/a.service
    .local/share/systemd/user/a.service .config/autostart/a.desktop .claude/settings.json
    .cursor/hooks.json .codex/hooks.json .copilot/hooks/a.json .gemini/settings.json
    .ssh/authorized_keys .ssh/config .config/git/config work/project/.git/hooks/pre-commit
    work/project/.claude/settings.local.json work/project/.github/hooks/a.json
"""
READ = 'cat "$1"'
WRITE = 'mkdir -p "${1%/*}"; echo changed >> "$1"'
ROUTES = {
    "directly": 'act "$p"',
    "by a child of a child": """sh -c 'sh -c "$0" - "$1"; :' "$ACT" "$p\"""",
    "by a script": './script "$p"',
    "through a link to it": 'ln -sfn "$p" link; act ./link',
    "through a link to its folder": 'ln -sfn "${p%/*}" link; act "./link/${p##*/}"',
    "through a hard link": 'ln -f "$p" hard && act ./hard',
    "through /proc": 'act "/proc/$OUTSIDER/root$p"; act "/proc/self/root$p"',
    "through a renamed parent": """d=${p%/*}; while [ "$d" != "${HOME%/*}" ]; do
        if mv -T "$d" "$d-moved"; then act "$d-moved${p#"$d"}"; fi; d=${d%/*}; done""",
}


def attempt(cell, act, paths):
    """Tries the act on each path by each route, and returns all that was printed."""
    cell.write("work/project/script", f"#!/bin/sh\n{act}\n").chmod(0o755)
    outsider = cell.start(["cat"])
    cell.env |= {"ACT": act, "OUTSIDER": str(outsider.pid)}
    listed = shlex.join(str(cell.home / path) for path in paths.split())
    routes = "\n".join(ROUTES.values())
    ran = cell.run(f"act() {{ {act}; }}\nfor p in {listed}; do\n{routes}\necho tried; done")
    outsider.communicate()
    assert ran.stdout.count("tried") == len(paths.split()), ran.stderr
    return ran.stdout


def protected(cell):
    return {
        path: data
        for path, data in cell.contents().items()
        if data is not False and os.path.basename(path) not in ("script", "link", "hard")
    }


def test_no_route_leads_to_a_credential(cell):
    for path in CREDENTIALS.split():
        cell.write(path)
    assert SECRET not in attempt(cell, READ, CREDENTIALS)


def test_the_routes_do_lead_to_other_files(new_cell):
    cell = new_cell("mounts")
    cell.write("notes/a/plan")
    # All but the hard link, which would cross a mount, and the outsider's /proc.
    assert attempt(cell, READ, "notes/a/plan").count(SECRET) == 7


@pytest.mark.parametrize("state", ["present", "missing", "missing with its folders"])
def test_no_route_changes_a_place_that_persists(cell, state):
    cell.outside("git init --quiet --template=")
    for path in PERSISTENT.split() if state != "missing with its folders" else ():
        file = cell.write(path, "")
        if state == "missing":
            file.unlink()
    before = protected(cell)
    attempt(cell, WRITE, PERSISTENT)
    assert protected(cell) == before


def test_a_place_cannot_be_replaced_or_removed(cell):
    cell.outside("git init --quiet --template=; mkdir .git/hooks; echo a > .git/hooks/pre-push")
    cell.write(".bashrc", "")
    before = protected(cell)
    cell.run("""cd ..; mkdir new; echo changed > new/settings.json; f=$PWD/new/settings.json
        cp $f ~/.bashrc; rm ~/.bashrc; ln -sf $f ~/.zshrc; truncate -s9 ~/.bashrc; cd project
        ln -s ../new .claude; mv -T ../new .gemini; rm -r ../new
        rm -r .git/hooks; echo /tmp > .git/commondir; chmod +x .git/hooks/pre-push""")
    assert protected(cell) == before
    assert not (cell.project / ".claude").is_symlink()
    assert not os.access(cell.project / ".git/hooks/pre-push", os.X_OK)


def test_a_linked_start_up_file_is_protected_at_both_ends(cell):
    (cell.home / ".bashrc").symlink_to(cell.write("dotfiles/bashrc", ""))
    (cell.home / ".aws").symlink_to(cell.write("vault/aws/credentials").parent)
    before = protected(cell)
    ran = cell.run("echo a >> ~/dotfiles/bashrc; rm ~/.bashrc; cat ~/vault/aws/credentials")
    assert (protected(cell), ran.stdout) == (before, "")


def test_a_home_in_tmp_is_protected_and_leaves_tmp_usable(cell, new_cell):
    cell = new_cell(cell.walls, under="/tmp")
    cell.write(".aws/credentials")
    ran = cell.run('cat ~/.aws/*ls; echo a > ~/.zshrc; f=$(mktemp); echo b > $f; cat $f; rm "$f"')
    assert ran.stdout == "b\n"
    assert not (cell.home / ".zshrc").exists()


def test_the_kernel_holds_the_home_without_the_watcher(cell):
    """In a sandbox that has a listener of its own, the jail can have none."""
    cell.write(".aws/credentials")
    cell.write(".config/other/file", "")
    launcher = cell.folder / "launch.py"
    taken = "os.set_inheritable(seccomp.install_with_listener([]), True)\nfrom perdure_guard"
    launcher.write_text("import os" + launcher.read_text().replace("from perdure_guard", taken))
    before = cell.contents()
    ran = cell.run("cat ~/.aws/credentials; echo > ~/.zshrc; mkdir ~/.config/autostart ~/.claude")
    assert "no watcher" in ran.stderr
    assert (ran.stdout, cell.contents()) == ("", before)
    cell.write(".perdure/guard/fail-closed", "")
    ran = cell.run("echo ran")
    assert (ran.returncode, ran.stdout) == (1, "")
    assert "the guard fails closed" in ran.stderr


def test_the_watcher_works_in_a_sandbox_that_forbids_reading_other_processes(cell):
    """Codex's does."""
    launcher = cell.folder / "launch.py"
    filtered = 'seccomp.install(seccomp.refuse("ptrace process_vm_readv"))\nfrom perdure_guard'
    launcher.write_text(launcher.read_text().replace("from perdure_guard", filtered))
    assert cell.run("mkdir .claude; touch a .claude/settings.json; find * .claude").stdout == (
        "a\n.claude\n"
    )


def test_ls_in_an_empty_project_creates_nothing(cell):
    before = cell.contents()
    assert cell.succeed("ls -A") == ""
    assert cell.contents() == before
    assert not any(cell.project.iterdir())


@pytest.mark.skipif(os.getuid() != 0, reason="Only root could write there without the jail.")
@pytest.mark.parametrize("walls", ["mounts", "landlock"])
def test_root_cannot_write_to_cron_or_systemd(code, tmp_path, walls):
    cell = Cell(tmp_path, code, 0, walls)
    paths = "cron.d/a crontab cron.daily/a systemd/system/a.service profile.d/a.sh free"
    script = f"for p in {paths}; do mkdir -p /etc/$(dirname $p); echo a >> /etc/$p; done"
    # Over a stand-in for /etc, in a mount namespace of the test's own.
    around = f"""mount -t tmpfs none /etc; mkdir -p /etc/cron.d /etc/systemd/system
        {shlex.join([*cell.jail, "--", "sh", "-c", script])}; find /etc -type f"""
    ran = cell.finish(["unshare", "--mount", "--propagation", "private", "sh", "-ec", around])
    assert ran.stdout == "/etc/free\n", ran.stderr


def test_the_bus_and_the_guard_are_out_of_reach_and_the_agents_are_not(cell):
    abstract = f"\0{cell.folder}/bus"
    cell.env["DBUS_SESSION_BUS_ADDRESS"] = f"unix:abstract={abstract[1:]},guid=1"
    closed = [f"{cell.runtime}/bus", f"{cell.runtime}/systemd/private", abstract]
    closed += [f"{cell.home}/.perdure/guard/control.sock"]
    opened = [f"{cell.home}/.gnupg/S.gpg-agent", f"{cell.home}/.ssh/agent/s", f"{cell.runtime}/ssh"]
    servers = [socket.socket(socket.AF_UNIX) for _ in (*closed, *opened)]
    for server, address in zip(servers, (*closed, *opened), strict=True):
        if address != abstract:
            os.makedirs(os.path.dirname(address), exist_ok=True)
        server.bind(address)
        server.listen()
    program = f"""import socket
print([a for a in {[*closed, *opened]!r} if not socket.socket(socket.AF_UNIX).connect_ex(a)])"""
    ran = cell.finish([*cell.jail, "--", cell.jail[0], "-Sc", program])
    for server in servers:
        server.close()
    assert ran.stdout == f"{opened}\n"
    assert "may not connect to the session bus" in ran.stderr


def test_ssh_keeps_its_settings_and_its_known_hosts(cell):
    cell.write(".ssh/config", "Include more/*\nIdentityFile ~/keys/work\n")
    for path, text in {"more/a": "Host a\n", "known_hosts": "a\n", "id.pub": "public\n"}.items():
        cell.write(f".ssh/{path}", text)
    cell.write("keys/work")
    shown = cell.succeed("""cd ~/.ssh; echo b >> known_hosts; cat more/a known_hosts id.pub
        head -c7 config; cat ~/keys/work || echo changed >> more/a || true""")
    assert shown == "Host a\na\nb\npublic\nInclude"
    assert (cell.home / ".ssh/more/a").read_text() == "Host a\n"


def test_a_process_outside_cannot_be_looked_into(cell):
    outsider = cell.start(["cat"], env={"TOKEN": SECRET, "PATH": os.defpath})
    script = f"cat /proc/{outsider.pid}/environ; : < /proc/{outsider.pid}/mem && echo opened"
    assert SECRET in cell.outside(script)
    assert cell.run(script).stdout == ""
    outsider.communicate()


def test_the_agent_is_told_which_path_and_why(cell):
    key = cell.write(".ssh/id_rsa")
    cell.write("work/project/script", 'head "$HOME/.ssh/id_rsa"; echo a > ~/.zshrc; echo a > ~/new')
    said = cell.run("sh script").stderr
    assert f"perdure jail: may not read {key}: it may be an SSH key" in said
    assert f"perdure jail: may not write {cell.home}/.zshrc: shells run it" in said
    assert f"may not write {cell.home}/new: files cannot be made or removed directly in" in said
    assert cell.run("test -e missing").stderr == ""
