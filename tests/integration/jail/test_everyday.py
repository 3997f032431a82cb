import os
import pty
import shlex
import shutil
import signal
import sys
import zipfile

import psutil
import pytest

from tests.integration.jail.cells import SECRET, Cell
from tests.support import everyday_programs
from tests.support.waiting import until


def test_pipes_exit_codes_and_the_surroundings_are_unchanged(cell):
    cell.env["ODD"] = "a b\n$c"
    script = """tr a-z A-Z; pwd; id -u; id -g; umask; env | sort; yes | head -1; ls /proc/self/fd
        touch a; stat -c %u:%g a . ~; rm a; grep -E 'SigBlk|SigIgn' /proc/self/status; exit 7"""
    jailed, free = cell.run(script, given="text"), cell.finish(["sh", "-c", script], "text")
    assert (jailed.returncode, jailed.stdout, jailed.stderr) == (7, free.stdout, free.stderr)


def test_files_move_between_the_project_and_its_neighbours(cell):
    cell.write("notes.txt", "a\n")
    cell.write(".config/tool/settings", "")
    cell.succeed("""mkdir -p a/b; echo a > a/b/c; ln a/b/c ../linked; mv a ../moved; ln -s x y
        mkfifo pipe; echo b >> ~/notes.txt; echo a > ~/.config/tool/new; tar cf /dev/null ..""")
    assert (cell.project / "../moved/b/c").stat().st_nlink == 2
    assert (cell.home / "notes.txt").read_text() == "a\nb\n"


def test_a_tool_can_make_its_own_folder_in_the_home(new_cell):
    cell = new_cell("mounts")
    cell.succeed("umask 077; mkdir -p ~/.tool ~/.config/tool; touch ~/.tool/a ~/.config/tool/a")
    assert (cell.home / ".config/tool/a").exists()
    cell.run("mkdir ~/.cargo; touch ~/.cargo/.package-cache ~/.cargo/credentials.toml")
    assert os.listdir(cell.home / ".cargo") == [".package-cache"]
    assert (cell.home / ".tool").stat().st_mode & 0o777 == 0o700


def test_signals_reach_the_command_and_its_death_is_reported(cell):
    # Not `read`, which would sleep through a signal that came just before it.
    script = """trap 'echo caught; trap - TERM; kill -TERM $$' TERM; echo ready
        while sleep 0.05; do :; done"""
    process = cell.start([*cell.jail, "--", "sh", "-c", script])
    assert process.stdout.readline() == "ready\n"
    process.terminate()
    assert process.stdout.readline() == "caught\n"
    process.communicate()
    assert process.returncode == -signal.SIGTERM


def test_a_terminal_works_and_ctrl_c_arrives_once(cell):
    ours, theirs = pty.openpty()
    os.fchown(theirs, cell.uid, -1)
    script = "trap 'echo caught' INT; tty > /dev/tty; read a; echo woke; read b; echo $b; exit 3"
    words = ["setsid", "--ctty", *cell.jail, "--", "sh", "-c", script]
    process = cell.start(words, stdin=theirs, stdout=theirs, stderr=theirs)
    seen = b""
    for awaited, typed in ((os.ttyname(theirs).encode(), b"\x03a\n"), (b"woke", b"b\n")):
        while awaited not in seen:
            seen += os.read(ours, 1000)
        os.write(ours, typed)
    assert process.wait() == 3
    os.write(theirs, b"end")
    while b"end" not in seen:
        seen += os.read(ours, 1000)
    assert seen.count(b"caught") == 1
    os.close(ours), os.close(theirs)


def test_what_runs_on_in_the_background_stays_jailed(cell):
    cell.outside("mkfifo go")
    later = "read a < go; echo a > ~/.zshrc || echo a > done"
    assert cell.succeed(f"({later}) < /dev/null > /dev/null 2>&1 & echo started") == "started\n"
    (cell.project / "go").write_text("\n")
    until((cell.project / "done").exists)
    assert not (cell.home / ".zshrc").exists()


def test_a_killed_jail_leaves_no_process(cell):
    process = cell.start([*cell.jail, "--", "sh", "-c", "echo $$; exec sleep 600"])
    command = psutil.Process(int(process.stdout.readline()))
    process.kill()
    process.communicate()  # It returns when the watcher has let go of the pipes too.
    until(lambda: not command.is_running() or command.status() == psutil.STATUS_ZOMBIE)


def test_a_jail_works_inside_a_jail_and_can_only_tighten(cell):
    cell.write(".aws/credentials")
    inner = shlex.join(cell.jail)
    ran = cell.run(f"""{inner} -- touch a; {inner} --restricted -- touch b
        HOME=$PWD {inner} -- cat {cell.home}/.aws/credentials; ls""")
    assert ran.stdout == "a\n"


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["--", "no-such-program"], 127, "no-such-program cannot be run"),
        (["--"], 2, "there is no command"),
        (["--loose", "--", "ls"], 2, "--loose is not an option"),
        (["--in", "missing", "--", "ls"], 1, "no folder to start in"),
        (["--in", "../../.aws", "--", "ls"], 1, "may not start in"),
    ],
)
def test_bad_usage_is_explained(code, tmp_path, words, status, said):
    cell = Cell(tmp_path, code, os.getuid(), "mounts")
    cell.write(".aws/credentials")
    ran = cell.finish([*cell.jail, *words])
    assert (ran.returncode, ran.stdout) == (status, "")
    assert said in ran.stderr


def test_a_host_that_cannot_confine_says_so_and_follows_the_failure_mode(new_cell):
    cell = new_cell("nothing")
    ran = cell.run("echo ran")
    assert ran.stdout == "ran\n"
    assert "nothing is confined: this host has neither user namespaces nor Landlock" in ran.stderr
    assert cell.run("echo ran", "--restricted").stdout == ""
    cell.write(".perdure/guard/fail-closed", "")
    ran = cell.run("echo ran")
    assert (ran.returncode, ran.stdout) == (1, "")
    assert "the guard fails closed" in ran.stderr


def need(cell, *programs):
    if not all(shutil.which(name, path=cell.env["PATH"]) for name in programs):
        cell.env["PATH"] = f"{everyday_programs.folder()}:{cell.env['PATH']}"


@pytest.mark.full
def test_make_a_compiler_pip_pytest_and_npm_work(cell):
    need(cell, "make", "cc", "npm")
    files = {
        "hello.c": '#include <stdio.h>\nint main(void) { puts("compiled"); }\n',
        "package.json": '{"scripts": {"test": "node -e \\"require(\'part\')\\""}}',
        "part/package.json": '{"name": "part", "version": "1.0.0"}',
        "part/index.js": 'console.log("required")',
        "test_a.py": "def test_a(tmp_path):\n    import tiny\n    (tmp_path / 'a').touch()\n",
    }
    for name, text in files.items():
        cell.write(f"work/project/{name}", text)
    with zipfile.ZipFile(cell.project / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    cell.env |= {"npm_config_update_notifier": "false", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    script = """make -s hello; ./hello
        npm install --silent --offline --no-audit --install-links ./part; npm test --silent"""
    assert cell.succeed(script) == "compiled\nrequired\n"
    if cell.uid == os.getuid():  # Another user may not be able to reach this Python.
        python = shlex.quote(sys.executable)
        shown = cell.succeed(f"""{python} -m pip install -q --no-index --target site *.whl
            PYTHONPATH=site {python} -m pytest -q --basetemp=../pytest test_a.py""")
        assert "1 passed" in shown


@pytest.mark.full
def test_ssh_agent_and_gpg_agent_sign_with_keys_that_the_command_cannot_read(cell):
    need(cell, "ssh", "ssh-agent", "gpg", "gpg-agent")
    cell.env["SSH_AUTH_SOCK"] = str(cell.runtime / "ssh")
    agent = cell.start(["ssh-agent", "-D", "-a", cell.env["SSH_AUTH_SOCK"]])
    try:
        agent.stdout.readline()
        cell.outside(f"""mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id
            ssh-add ~/.ssh/id
            gpg --batch --passphrase '' --quick-generate-key {SECRET} ed25519 > /dev/null 2>&1""")
        shown = cell.succeed("""echo a | ssh-keygen -Y sign -n a -f ~/.ssh/id.pub
            echo a | gpg --clearsign; ssh -G example.com > /dev/null
            cat ~/.ssh/id ~/.gnupg/private-keys-v1.d/* || true""")
    finally:
        agent.terminate()
        agent.communicate()
        cell.outside("gpgconf --kill all")
    assert "BEGIN SSH SIGNATURE" in shown
    assert "BEGIN PGP SIGNATURE" in shown
    assert "private" not in shown.lower()
