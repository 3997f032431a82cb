"""What every jail protects. Each table gives a reason, and the paths that it is the reason for."""

import os
from _collections_abc import Collection, Iterator, Mapping

from perdure_contracts import limits
from perdure_sandbox.jail import repository
from perdure_sandbox.jail.places import Places
from perdure_sandbox.paths import read_file, resolve, within

_CLOUD = "it holds cloud or cluster credentials"
_STARTUP = "shells run it when they start"
_SCHEDULED = "what is there is run later, outside the jail"
_CLIENTS = "it sets a coding agent's hooks"
_GIT = "it tells git which hooks to run"
_SSH_KEY = "it may be an SSH key. ssh-agent works in the jail, so ask the user to run ssh-add"
_SSH_SETTINGS = "it says who may log in, or what SSH runs"
_BUS = "the session bus can start programs outside the jail"
_OWN = "it holds perdure's keys and tokens, and the guard's socket"
_POLICY = "the workspace's jail policy lists it"

HIDDEN_AT_HOME = {
    _CLOUD: """.aws .azure .config/gcloud .kube .oci .config/doctl .docker/config.json
        .terraform.d/credentials.tfrc.json .vault-token .boto .s3cfg .config/rclone
        .config/containers/auth.json .config/helm/registry .minikube/profiles""",
    "it holds passwords or tokens": """.netrc .git-credentials .config/git/credentials
        .config/gh/hosts.yml .pypirc .cargo/credentials.toml .pgpass .password-store
        .local/share/keyrings .local/share/kwalletd .claude/.credentials.json .codex/auth.json
        .gemini/oauth_creds.json .hermes/.env .openclaw/credentials .config/github-copilot
        .cargo/credentials .gem/credentials .config/glab-cli""",
    "it holds GPG keys. A gpg-agent that runs outside the jail can still sign with them": """
        .gnupg/private-keys-v1.d .gnupg/secring.gpg .gnupg/openpgp-revocs.d""",
    "it is a browser's profile, with its cookies and passwords": """.mozilla .config/mozilla
        .librewolf .thunderbird .config/google-chrome .config/google-chrome-beta .config/chromium
        .config/microsoft-edge .config/BraveSoftware .config/vivaldi .config/opera snap/firefox
        snap/chromium .var/app/org.mozilla.firefox .var/app/com.google.Chrome
        .var/app/org.chromium.Chromium .var/app/com.brave.Browser""",
    _OWN: ".perdure",
}
SEALED_AT_HOME = {
    _STARTUP: """.profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .bashrc.d
        .bash_completion .zshenv .zprofile .zshrc .zlogin .zlogout .kshrc .cshrc .tcshrc .login
        .config/fish .pam_environment .xprofile .xinitrc .xsession .xsessionrc .oh-my-zsh""",
    _SCHEDULED: """.config/systemd .local/share/systemd .config/autostart .config/environment.d
        .config/plasma-workspace/env .local/share/dbus-1""",
    _CLIENTS: """.claude/settings.json .claude/settings.local.json .claude/hooks .claude/plugins
        .claude.json .cursor/hooks.json .cursor/mcp.json .codex/hooks.json .codex/config.toml
        .copilot/hooks .copilot/config.json .copilot/settings.json .copilot/mcp-config.json
        .gemini/settings.json .gemini/config .config/devin .codeium/windsurf/hooks.json
        .hermes/config.yaml .hermes/plugins .openclaw/openclaw.json .openclaw/extensions
        .claude/.claude.json .gemini/extensions""",
    _GIT: ".gitconfig .config/git/config",
    _SSH_SETTINGS: """.ssh/config .ssh/authorized_keys .ssh/authorized_keys2 .ssh/rc
        .ssh/environment""",
    "it names programs for GPG to run": ".gnupg/gpg.conf .gnupg/gpg-agent.conf",
    "perdure runs the programs there": ".cache/perdure",
}
SEALED_IN_PROJECT = {
    _CLIENTS: """.claude/settings.json .claude/settings.local.json .claude/hooks .mcp.json
        .cursor/hooks.json .cursor/mcp.json .codex/hooks.json .codex/config.toml .github/hooks
        .gemini/settings.json .agents/hooks.json .devin/hooks.v1.json .devin/config.json
        .devin/config.local.json .windsurf/hooks.json""",
}
# Only root could get at these.
HIDDEN_IN_SYSTEM = {
    _CLOUD: "etc/kubernetes etc/rancher",
    "it can start programs outside the jail": "run/systemd/private run/dbus/system_bus_socket",
}
SEALED_IN_SYSTEM = {
    _STARTUP: """etc/profile etc/profile.d etc/bash.bashrc etc/bashrc etc/zsh etc/fish
        etc/environment""",
    _SCHEDULED: """etc/crontab etc/anacrontab etc/cron.d etc/cron.hourly etc/cron.daily
        etc/cron.weekly etc/cron.monthly var/spool/cron var/spool/at etc/systemd usr/lib/systemd
        lib/systemd usr/local/lib/systemd run/systemd/system etc/init.d etc/rc.local
        etc/xdg/autostart etc/ld.so.preload""",
    _CLIENTS: "etc/claude-code etc/cursor etc/codex etc/gemini-cli etc/github-copilot",
    _GIT: "etc/gitconfig",
}

_MOVED_BY = {
    ".config": "XDG_CONFIG_HOME",
    ".local/share": "XDG_DATA_HOME",
    ".cache": "XDG_CACHE_HOME",
    ".gnupg": "GNUPGHOME",
    ".claude": "CLAUDE_CONFIG_DIR",
    ".codex": "CODEX_HOME",
    ".copilot": "COPILOT_HOME",
    ".hermes": "HERMES_HOME",
    ".gemini": "GEMINI_CLI_HOME",
    ".openclaw": "OPENCLAW_STATE_DIR",
    ".docker": "DOCKER_CONFIG",
    ".azure": "AZURE_CONFIG_DIR",
    ".config/gcloud": "CLOUDSDK_CONFIG",
    ".gitconfig": "GIT_CONFIG_GLOBAL",
    **{f".{name}": "ZDOTDIR" for name in ("zshenv", "zprofile", "zshrc", "zlogin", "zlogout")},
}
_STAND_FOR_HOME = ("ZDOTDIR", "GEMINI_CLI_HOME")
_CREDENTIALS_NAMED_BY = "KUBECONFIG AWS_SHARED_CREDENTIALS_FILE GOOGLE_APPLICATION_CREDENTIALS"
_NEEDED_BY = {
    ".aws": "aws",
    ".azure": "az",
    ".config/gcloud": "gcloud gsutil",
    ".kube": "kubectl helm",
    ".config/gh/hosts.yml": "gh",
    ".git-credentials": "git-remote-https",
    ".perdure": "perdure",
}
# Their programs make locks, sockets and caches in these, so new files must stay possible.
_BUSY = (".ssh/", ".gnupg/", ".cache/")
_PUBLIC_SSH_FILES = ("config", "known_hosts", "authorized_keys", "allowed_signers")


def survey(
    env: Mapping[str, str],
    cwd: str,
    own: str,
    *,
    deny_read: Collection[str] = (),
    deny_write: Collection[str] = (),
    allow_read: Collection[str] = (),
) -> Places:
    """The places for a command that starts in `cwd`. `own` is perdure's home."""
    home = resolve("/", env.get("HOME") or os.path.expanduser("~"))
    tops = repository.tops(cwd)
    places = Places(home, tops[0] if tops else cwd)

    def meant(path: str) -> str:
        return home + path[1:] if path.partition("/")[0] == "~" else path

    _hide_credentials(places, env)
    for path in allow_read:
        allowed = resolve(places.project, meant(path))
        for place in places.at.values():
            place.hidden &= place.why == _OWN or not within(place.path, allowed)
    places.add("/", own, _OWN, hidden=True)
    _hide_bus(places, env)
    _add_at_home(places, env, SEALED_AT_HOME, hidden=False)
    if os.geteuid() == 0:
        _add(places, "/", HIDDEN_IN_SYSTEM, hidden=True)
        _add(places, "/", SEALED_IN_SYSTEM, hidden=False)
    for folder in {cwd, *tops} - {home}:
        _add(places, folder, SEALED_IN_PROJECT, hidden=False)
    configs = [place.path for place in places.at.values() if place.why == _GIT]
    for top in tops:
        repository.protect(places, top, [*configs, "/etc/gitconfig"])
    for paths, hidden in ((deny_read, True), (deny_write, False)):
        for path in paths:
            places.add(places.project, meant(path), _POLICY, hidden=hidden)
    return places


def _rows(table: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    return ((path, why) for why, paths in table.items() for path in paths.split())


def _add(places: Places, folder: str, table: Mapping[str, str], *, hidden: bool) -> None:
    for path, why in _rows(table):
        places.add(folder, path, why, hidden=hidden)


def _add_at_home(
    places: Places, env: Mapping[str, str], table: Mapping[str, str], *, hidden: bool
) -> None:
    moved = {
        usual: f"{env[name]}/{usual}" if name in _STAND_FOR_HOME else env[name]
        for usual, name in _MOVED_BY.items()
        if env.get(name, "").startswith("/")
    }
    for path, why in _rows(table):
        firm = not path.startswith(_BUSY)
        place = places.add(places.home, path, why, hidden=hidden, firm=firm)
        places.needed_by.update(dict.fromkeys(_NEEDED_BY.get(path, "").split(), place))
        for usual, actual in moved.items():
            if within(path, usual) and not actual.startswith(os.devnull):
                places.add("/", actual + path.removeprefix(usual), why, hidden=hidden, firm=firm)


def _hide_credentials(places: Places, env: Mapping[str, str]) -> None:
    _add_at_home(places, env, HIDDEN_AT_HOME, hidden=True)
    for name in _CREDENTIALS_NAMED_BY.split():
        for path in env.get(name, "").split(":"):
            if os.path.isfile(path):
                places.add("/", os.path.abspath(path), _CLOUD, hidden=True)
    _hide_ssh_keys(places)


def _hide_ssh_keys(places: Places) -> None:
    """A key can have any name, so all is hidden but what is known to be none."""
    ssh = f"{places.home}/.ssh"
    included, keys = [], []
    for line in os.fsdecode(read_file(f"{ssh}/config", limits.JAIL_CONFIG_BYTES)).splitlines():
        keyword, *words = line.replace("=", " ").replace('"', "").split() or [""]
        paths = [os.path.join(ssh, word.replace("~", places.home, 1)) for word in words]
        included += paths if keyword.lower() == "include" else []
        keys += paths if keyword.lower() == "identityfile" else []
    files = [f"{folder}/{name}" for folder, _, names in os.walk(ssh) for name in names]
    for path in (*files, *keys):
        name = os.path.basename(path)
        if name.startswith("known_hosts") or not os.path.isfile(path):
            continue
        public = name.startswith(_PUBLIC_SSH_FILES) or name.endswith(".pub")
        if public or (path not in keys and _matches(path, included)):
            places.add("/", path, _SSH_SETTINGS)
        else:
            places.needed_by["ssh"] = places.add("/", path, _SSH_KEY, hidden=True)


def _matches(path: str, patterns: list[str]) -> bool:
    if not patterns:
        return False
    from fnmatch import fnmatchcase

    return any(fnmatchcase(path, pattern) for pattern in patterns)


def _hide_bus(places: Places, env: Mapping[str, str]) -> None:
    for folder in {env.get("XDG_RUNTIME_DIR"), f"/run/user/{os.geteuid()}"}:
        for entry in ("bus", "systemd") if folder else ():
            places.add("/", f"{folder}/{entry}", _BUS, hidden=True)
    for address in env.get("DBUS_SESSION_BUS_ADDRESS", "").split(";"):
        for part in address.partition(":")[2].split(","):
            key, _, value = part.partition("=")
            first, *escaped = os.fsencode(value).split(b"%")
            try:
                name = first + b"".join(bytes([int(rest[:2], 16)]) + rest[2:] for rest in escaped)
            except ValueError:
                continue
            if key == "path" and name.startswith(b"/") and not name.startswith(b"/dev/null"):
                places.add("/", os.fsdecode(name), _BUS, hidden=True)
            elif key == "abstract":
                places.buses.add(name)
