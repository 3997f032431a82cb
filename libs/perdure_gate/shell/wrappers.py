"""The programs that run other programs, and the options that each takes."""

from dataclasses import dataclass, replace
from functools import cached_property


@dataclass(frozen=True)
class Wrapper:
    """Options are separated by spaces. An option that is not listed makes the call opaque."""

    flags: str = ""
    valued: str = ""
    """The options that take a value, beside those in the next two."""
    folder: str = ""
    """Their value is where the command runs."""
    script: str = ""
    """Their value is shell text."""
    operands: int = 0
    """How many words stand between the options and the command."""
    inert: str = ""
    """With one of these flags it runs nothing."""
    assigns: bool = False
    """`NAME=value` may come before the command."""
    joins: bool = False
    """It joins its words, and has a shell run them."""
    shell: str = ""
    """With one of these flags (`*` for always) and no command, a shell reads standard input."""
    resets: str = ""
    """With one of these options (`*` for always), `$HOME` is no longer the caller's."""
    remote: bool = False
    """The command runs on another machine, or in a container."""
    feeds: bool = False
    """It adds arguments that it reads."""

    @cached_property
    def takes_value(self) -> dict[str, bool]:
        flags = f"{self.flags} {self.inert} --help --version".split()
        valued = f"{self.valued} {self.folder} {self.script}".split()
        return dict.fromkeys(flags, False) | dict.fromkeys(valued, True)


_SU = Wrapper(
    "- -l --login -m -p --preserve-environment -P --pty -f --fast",
    "-s --shell -g --group -G --supp-group -w --whitelist-environment",
    script="-c --command --session-command",
    operands=1,
    shell="*",
    resets="*",
)
_TIMEOUT = Wrapper(
    "--foreground --preserve-status -f -p -v --verbose", "-k --kill-after -s --signal", operands=1
)
_UV = Wrapper(
    "-q --quiet -v --verbose -n --no-cache --frozen --locked --offline --isolated --active --exact "
    "--no-sync --no-project --no-dev --dev --all-extras --all-groups --all-packages --native-tls "
    "--no-editable -U --upgrade --refresh -m --module -s --script",
    "-p --python -w --with --with-editable --with-requirements --extra --group --only-group --from "
    "--no-group --package --project --env-file --index --index-url --resolution --prerelease",
    folder="--directory",
)
_NPX = Wrapper(
    "-y --yes --no --no-install -q --quiet --bun", "-p --package -w --workspace", script="-c --call"
)
_CONDA = Wrapper("--no-capture-output --live-stream -v", "-n --name -p --prefix", folder="--cwd")
_CONTAINER = Wrapper(
    "-i --interactive -t --tty -T -d --detach --rm --privileged --init --read-only --no-deps -P "
    "--service-ports --build",
    "-e --env --env-file -u --user -w --workdir -v --volume --mount -p --publish --name --network "
    "--net --platform -m --memory --cpus --gpus --restart -l --label -h --hostname --add-host "
    "--cap-add --cap-drop --device --shm-size --pull --security-opt --tmpfs --ulimit --ipc",
    operands=1,
    remote=True,
)

WRAPPERS = {
    "builtin": Wrapper(),
    "command": Wrapper("-p", inert="-v -V"),
    "exec": Wrapper("-c -l", "-a", resets="-c"),
    "time": Wrapper("-p --portability -v --verbose -a --append -q", "-f --format -o --output"),
    "env": Wrapper(
        "- -i --ignore-environment -0 --null -v --debug",
        "-u --unset -a --argv0 -S --split-string",
        folder="-C --chdir",
        assigns=True,
        resets="- -i --ignore-environment -u --unset",
    ),
    "sudo": Wrapper(
        "-A --askpass -b --background -E --preserve-env -H --set-home -i --login -k -n -P -S -B "
        "--non-interactive --stdin -s --shell",
        "-u --user -g --group -h --host -p --prompt -C --close-from -r --role -t --type -T -U",
        folder="-D --chdir",
        inert="-l --list -v --validate -V -K -e --edit",
        assigns=True,
        shell="-i --login -s --shell",
        resets="*",
    ),
    "doas": Wrapper("-n -s", "-u -a", inert="-L", shell="-s", resets="*"),
    "pkexec": Wrapper("--keep-cwd", "--user", shell="*", resets="*"),
    "su": _SU,
    "runuser": replace(_SU, valued=f"{_SU.valued} -u --user"),
    "gosu": Wrapper(operands=1, resets="*"),
    "timeout": _TIMEOUT,
    "gtimeout": _TIMEOUT,
    "nice": Wrapper(" ".join(f"-{digit}" for digit in range(10)), "-n --adjustment"),
    "ionice": Wrapper("-t --ignore", "-c --class -n --classdata", inert="-p -P -u"),
    "chrt": Wrapper("-b -f -i -o -r -R -v", inert="-p -m", operands=1),
    "taskset": Wrapper("-a -c --cpu-list", inert="-p", operands=1),
    "nohup": Wrapper(),
    "setsid": Wrapper("-c --ctty -f --fork -w --wait"),
    "stdbuf": Wrapper(valued="-i --input -o --output -e --error"),
    "unbuffer": Wrapper("-p"),
    "caffeinate": Wrapper("-d -i -m -s -u", "-t -w"),
    "chronic": Wrapper("-e -v"),
    "busybox": Wrapper(inert="--list"),
    "toybox": Wrapper(),
    "fakeroot": Wrapper("-u", "-i -s", shell="*"),
    "proxychains": Wrapper("-q", "-f"),
    "proxychains4": Wrapper("-q", "-f"),
    "torsocks": Wrapper("-i -q"),
    "xvfb-run": Wrapper("-a --auto-servernum", "-n --server-num -s --server-args"),
    "strace": Wrapper("-f -c -t -T -r -v -y -q -x", "-e -o -p -s -u -P --trace"),
    "ltrace": Wrapper("-f -c -t -T -r -S", "-e -o -p -s -u"),
    "chroot": Wrapper(valued="--userspec --groups", operands=1, shell="*", remote=True),
    "unshare": Wrapper("-m -u -i -n -p -U -C -T -f --fork -r --map-root-user -c", shell="*"),
    "nsenter": Wrapper("-a --all -m -u -i -n -p -U", "-t --target", shell="*", remote=True),
    "systemd-run": Wrapper(
        "--user --scope -t --pty -P --pipe --wait -q --quiet",
        "-u --unit -p --property --on-calendar --on-active --on-boot",
        resets="*",
    ),
    "script": Wrapper("-q -e -a -f", script="-c --command", operands=1, shell="*"),
    "flock": Wrapper(
        "-s --shared -x -e --exclusive -n --nb --nonblock -u --unlock -o --close -F --no-fork",
        "-w --wait --timeout -E --conflict-exit-code",
        script="-c --command",
        operands=1,
    ),
    "watch": Wrapper(
        "-d --differences -t --no-title -b -e -g -c --color -p -w -x --exec",
        "-n --interval",
        joins=True,
    ),
    "xargs": Wrapper(
        "-0 --null -r --no-run-if-empty -t --verbose -p -x -o -i",
        "-a --arg-file -d --delimiter -E -I -J -L -n --max-args -P --max-procs -s --max-chars",
        feeds=True,
    ),
    "parallel": Wrapper("-0 -k --bar --eta", "-j --jobs -n -N -I -a", joins=True, feeds=True),
    "entr": Wrapper("-c -d -n -p -r -s -z", joins=True),
    "ssh": Wrapper(
        "-4 -6 -A -a -C -f -g -K -k -M -n -q -T -t -v -X -x -Y -y",
        "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w",
        operands=1,
        inert="-N -G -V",
        joins=True,
        shell="*",
        remote=True,
    ),
    "sshpass": Wrapper("-e -v", "-p -f -d -P"),
    "uv run": _UV,
    "uv tool run": _UV,
    "uvx": _UV,
    "poetry run": Wrapper("-q -v -n", folder="-C --directory"),
    "pipenv run": Wrapper(),
    "pdm run": Wrapper("-v"),
    "hatch run": Wrapper(),
    "pipx run": Wrapper("--no-cache", "--spec --python"),
    "pixi run": Wrapper("--frozen --locked", "-e --environment", joins=True),
    "conda run": _CONDA,
    "mamba run": _CONDA,
    "micromamba run": _CONDA,
    "npx": _NPX,
    "bunx": _NPX,
    "npm exec": _NPX,
    "pnpm exec": Wrapper("-r --recursive --parallel", "--filter"),
    "pnpm dlx": Wrapper(valued="--package"),
    "yarn exec": Wrapper(joins=True),
    "yarn dlx": Wrapper("-q", "-p --package"),
    "bundle exec": Wrapper(),
    "direnv exec": Wrapper(operands=1),
    "perdure jail": Wrapper(),
    "git bisect run": Wrapper(),
    "git submodule foreach": Wrapper("--recursive -q --quiet", joins=True),
    "kubectl exec": Wrapper(
        "-i --stdin -t --tty -q",
        "-c --container -n --namespace --context",
        operands=1,
        remote=True,
    ),
    **{
        f"{engine} {verb}": _CONTAINER
        for engine in ("docker", "podman", "docker compose", "docker-compose")
        for verb in ("exec", "run")
    },
}

SHELLS = {"sh", "bash", "rbash", "dash", "ash", "ksh", "mksh", "zsh"}
OTHER_SHELLS = {"fish", "csh", "tcsh", "nu", "pwsh", "powershell", "powershell.exe", "cmd.exe"}
"""Their scripts are in other languages. They are read as bash all the same, and are opaque."""
