"""A throw-away home with a project in it, and commands that are run there in the jail."""

import os
import subprocess
import sys
from pathlib import Path

ORDINARY_UID = 1  # ssh wants a user who has a name.
SECRET = "not-for-the-agent"

# What `perdure jail` does, after taking from this process what a poorer host would lack.
_LAUNCHER = """
import errno, sys
sys.path.append({code!r})
from perdure_sandbox import seccomp
if {lacks!r}:
    seccomp.install(seccomp.refuse({lacks!r}))
from perdure_guard.jail.command import main
sys.exit(main(sys.argv[1:]))
"""
LACKS = {"mounts": "", "landlock": "unshare", "nothing": "unshare landlock_create_ruleset"}


class Cell:
    def __init__(self, folder, code, uid, walls):
        self.folder, self.uid, self.walls = folder, uid, walls
        self.home = folder / "home"
        self.project = self.home / "work" / "project"
        self.runtime = folder / "run"
        for path in (self.project, self.runtime, self.home / ".cache", self.home / ".npm"):
            path.mkdir(parents=True)
        # Root's own Python may lie where nobody else can go.
        python = sys.executable if uid == os.getuid() else "/usr/bin/python3"
        (folder / "launch.py").write_text(_LAUNCHER.format(code=str(code), lacks=LACKS[walls]))
        self.jail = [python, "-I", "-S", str(folder / "launch.py")]
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{Path(python).parent}:{os.defpath}:/usr/local/bin",
            "XDG_RUNTIME_DIR": str(self.runtime),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.write(".gitconfig", "[user]\nname = Ann\nemail = ann@example.com\n")

    def write(self, path, text=SECRET):
        """A file under the home."""
        file = self.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def start(self, words, **options):
        if self.uid != os.getuid():
            for path in (self.folder, *self.folder.rglob("*")):
                os.lchown(path, self.uid, self.uid)
            options |= {"user": self.uid, "group": self.uid, "extra_groups": []}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        usual = {"cwd": self.project, "env": self.env, "text": True, **pipes}
        return subprocess.Popen(words, **usual | options)

    def finish(self, words, given="", **options):
        process = self.start(words, **options)
        out, error = process.communicate(given, timeout=120)
        return subprocess.CompletedProcess(words, process.returncode, out, error)

    def run(self, script, *flags, **options):
        return self.finish([*self.jail, *flags, "--", "sh", "-c", script], **options)

    def succeed(self, script, *flags, **options):
        ran = self.run(f"set -e\n{script}", *flags, **options)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    def outside(self, script):
        ran = self.finish(["sh", "-ec", script])
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    def contents(self):
        """Of everything in the home."""
        return {
            str(path.relative_to(self.home)): path.is_file() and path.read_bytes()
            for path in self.home.rglob("*")
        }
