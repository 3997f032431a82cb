"""Every command here is only text for the parser. None is run."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from perdure_contracts import limits
from perdure_contracts.calls import Call, Tool, User
from perdure_gate.facts import facts_of
from perdure_gate.shell.builtins import BUILTINS
from perdure_gate.shell.wrappers import WRAPPERS
from tests.support.shell_scripts import NOISE, Scripts

CASES = [
    json.loads(line) for line in Path(__file__).with_name("cases.jsonl").read_text().splitlines()
]


def facts(command, cwd="/work", home="/home/ann"):
    tool = Tool(name="Bash", kind="shell")
    return facts_of(Call(tool=tool, args={"command": command}, cwd=cwd, user=User(home=home)))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["command"])
def test_the_facts_decide_each_reported_case(case):
    found = facts(case["command"], cwd="", home="")
    forced = any(
        c["program"] == "git" and {"push", "--force"} <= {*c["args"]} for c in found.commands
    )
    keys = any(path.startswith("/srv/keys/") for path in found.paths)
    assert ("block" if forced or keys else "ask" if found.opaque else "allow") == case["action"]


def commands(found):
    return [[command["program"], *command["args"]] for command in found.commands]


def lines(text):
    return [line.strip().replace("⏎", "\n") for line in text.strip().splitlines()]


PUSH = ["git", "push", "-f"]


@pytest.mark.parametrize(
    "script",
    lines(r"""
    a | b | c⏎git push -f > log
    a⏎\git push -f
    a && b > log || git > log push -f
    gi\⏎t pu\⏎sh -f
    $'\x67\151t' "pu"'sh' \-f
    {git,push,-f}
    git {push,-f}
    g=git; flags='push -f'; $g $flags
    export g=gi; g+=t; "${g}" push -f
    for verb in pull push; do git $verb -f; done
    x=pull; while a; do git $x -f; x=push; done
    x=pull; if a; then x=push; fi; git $x -f
    x=push; (x=pull); x=pull | a; git $x -f
    f() { git "$@"; }; f push -f
    f() { git push -f; }
    false && env() { :; }; env git push -f
    set -- push -f; git "$@"
    until a; do case b in c|d) e;; *) ! git push -f;; esac; done
    time { git push -f; }
    exit; git push -f
    x=`git push -f`
    x=$(case a in a) git push -f;; esac)
    diff <(git push -f) a
    cat <<END⏎  `git push -f`⏎END
    cat <<A <<B; a⏎A⏎$(git push -f)⏎B
    cat <<END⏎EN\⏎D⏎git push -f
    sh <<'END'⏎git push -f⏎END
    cat <<END | sudo bash -s⏎git push -f⏎END
    bash <<< 'git push -f'
    source /dev/stdin <<< 'git push -f'
    bash --norc -euo pipefail -c -- 'git push -f'
    sh -c 'git "$1" $2' sh push -f
    eval git 'push -f'
    eval "$(cat <<'END'⏎git push -f⏎END⏎)"
    trap 'git push -f' EXIT
    env -i -u A --chdir=/a B=1 git push -f
    env -S 'A=1 git push' -f
    sudo -Eu ci -- A=1 git push -f
    doas -u ci nice -n 5 nohup setsid -w stdbuf -oL git push -f
    su - ci -c 'git push -f'
    runuser -u ci -- git push -f
    timeout -s KILL 5s /usr/bin/time -f %e git push -f
    builtin command -p exec -a name git push -f
    watch -n1 'a; git push -f'
    flock -w 3 /tmp/lock git push -f
    flock /tmp/lock -c 'git push -f'
    find . -exec a \; -ok git push -f \;
    busybox sh -c 'git push -f'
    ssh -p 22 ann@host -t 'cd app &&' git push -f
    uv -q run --with a --frozen git push -f
    npx -c 'git push -f'
    docker compose -f a.yml exec -T web git push -f
    kubectl -n a exec pod -c b -- git push -f
    git submodule foreach 'git push -f'
    git rebase -x 'git push -f' main
    """),
)
def test_a_command_is_seen_however_it_is_reached(script):
    found = facts(script)
    assert PUSH in commands(found)
    assert not found.opaque


@pytest.mark.parametrize(
    "script",
    lines(r"""
    git push -f⏎echo 'unclosed
    git push -f⏎fi
    echo ${x:-$(git push -f)}
    echo ${x#`git push -f`}
    echo $(( $(git push -f) ))
    a=(b $(git push -f))
    echo 'git push -f' | sh
    xargs -n1 -I{} git push -f
    echo {1..999999}; git push -f
    sudo --new-option git push -f
    fish -c 'git push -f'
    """),
)
def test_what_is_known_of_an_opaque_call_is_still_listed(script):
    found = facts(script)
    assert PUSH in commands(found)
    assert found.opaque


@pytest.mark.parametrize(
    "script",
    lines(r"""
    echo git push -f
    a '$(git push -f)' "\$(git push -f)" \`git push -f\`
    a # ; git push -f
    cat <<\END⏎$(git push -f)⏎END
    cat <<END⏎git push -f⏎END
    cat <<< 'git push -f'
    python3 - <<'END'⏎git push -f⏎END
    git commit -m "$(cat <<'END'⏎Don't git push -f (or "so⏎git push -f⏎END⏎)"
    command -v git push -f
    x='git push -f'
    """),
)
def test_text_is_no_command(script):
    found = facts(script)
    assert PUSH not in commands(found)
    assert not found.opaque


@pytest.mark.parametrize(
    "script",
    lines(r"""
    rm $x
    rm "$(a)"
    $(echo git) status
    /usr/bin/gi? status
    git push --forc*
    cat /a/*/b
    cat **/b
    cat ~bob/a
    a > $x
    cd $x
    cd /srv/k*
    cd -
    for d in /srv/*; do cat $d/a; done
    for f in *; do $f; done
    for f in *; do sh -c "a $f"; done
    x=a; read x; $x
    x=a; x=b :; $x
    x=a; printf -v x b; $x
    x=a; unset x; b $x
    x=a; f() { local x=b; }; f; $x
    x=a; bash -c '$x'
    x=a; trap '$x' EXIT; x=b
    x=a; x=a eval x=b; $x
    x=a; declare -n x=y
    _=a; b; $_
    x=a/b; IFS=/; $x
    x='a[$(b)]'; [[ x -eq 1 ]]
    x='a[$(b)]'; ((x))
    test -v 'a[$(b)]'
    read 'a[$(b)]'
    a "$\⏎(b)"
    $'a\0b'
    bash script.sh
    sh < script.sh
    bash <(a)
    a | sudo -s
    a | ssh host
    . ./env.sh
    BASH_ENV=a bash -c b
    env -i sh -c 'cat $HOME/a'
    alias a=b
    hash -p /bin/a b
    shopt -s extglob
    trap a DEBUG
    a | xargs rm
    find . -exec rm {} +
    git -c alias.a='!b' a
    ssh -o ProxyCommand=a host b
    f() { f; }; f
    while a; do cd b; done
    cat <<END⏎never ended
    x=$(a <<END | git push; -f⏎END⏎)
    a &&
    a; ; b
    if a; then fi
    (a) b
    echo $(a
    """),
)
def test_what_cannot_be_known_is_opaque(script):
    assert facts(script).opaque


@pytest.mark.parametrize(
    "script",
    [
        "",
        "# only a comment",
        *lines(r"""
        ls $HOME "${HOME}/a" ~ $PWD "$(pwd)"
        wc -l *.py src/*.py
        curl https://example.com/a?next=/b/c
        x=$(date)
        set -euo pipefail; a 2>&1 >/dev/null | b
        [ -f a ] && [[ -d b && c == */d/* ]]
        while IFS= read -r line; do a; done < list
        ./script.sh
        bash --version
        bash -n script.sh
        """),
    ],
)
def test_what_can_be_known_is_not_opaque(script):
    assert not facts(script).opaque


def test_wrappers_stay_in_the_list_and_a_list_of_words_is_not_parsed():
    assert commands(facts(["/usr/bin/sudo", "bash", "-c", "a '$b;'"])) == [
        ["sudo", "bash", "-c", "a '$b;'"],
        ["bash", "-c", "a '$b;'"],
        ["a", "$b;"],
    ]
    assert commands(facts(["echo", "$(a)", ";", "b"])) == [["echo", "$(a)", ";", "b"]]


@pytest.mark.parametrize(
    "script",
    lines(r"""
    cat //srv/./x/../keys//a
    cat ../srv/keys/a
    cat ~/../../srv/keys/a
    cat "$PWD/../srv/keys/a"
    d=/srv k=keys; cat $d/$k/a
    cat /srv/{b,keys}/a
    b 3<> /srv/keys/a
    { b; } >> /srv/keys/a
    b -f/srv/keys/a
    cd /srv && b -fkeys/a
    dd if=/srv/keys/a
    curl -d @/srv/keys/a b
    curl -F 'f=@/srv/keys/a;type=b' c
    curl file:///srv/%6beys/a
    docker run -v /srv/keys/a:/a:ro image
    KEY=/srv/keys/a b
    /srv/keys/a
    grep -e b /srv/keys/a
    cd /srv; cd keys; cat a
    cd /srv/keys; cd missing; cat a
    cd /srv/keys && (cd /tmp) && cat a
    cd /srv/keys && cd /tmp && cd - && cat a
    cd /srv/keys && pushd /tmp && popd && cat a
    ! cd /srv/keys || cat a
    f() { cd /srv/keys; }; f; cat a
    for i in 1; do cd /srv/keys && break; cd /; done; cat a
    trap 'cat a' EXIT; cd /srv/keys
    eval cd /srv/keys; command cd . && sh -c 'cat a'
    HOME=/srv; cat ~/keys/a
    env -C /srv cat keys/a
    git -C /srv -C keys add a
    tar -C /srv -cf b keys/a
    """),
)
def test_a_path_is_seen_however_it_is_named(script):
    found = facts(script)
    assert "/srv/keys/a" in found.paths
    assert not found.opaque


@pytest.mark.parametrize(
    ("script", "paths"),
    [
        ("cd /a && cat b", {"/a", "/a/b"}),
        ("cd /a; cat b", {"/a", "/a/b", "/work/b"}),
        ("cd /a || exit 1; cat b", {"/a", "/a/b"}),
        ("(cd /a); cd /a | c; cd /a & cat b", {"/a", "/work/b"}),
        ("cat ~/a/*.py 2>&1", {"/home/ann/a/*.py"}),
        ("echo .env >> .gitignore", {"/work/.gitignore"}),
        ("grep -rn /srv/keys/ src", {"/work/src"}),
        ("curl https://example.com/a", set()),
    ],
)
def test_paths_are_those_that_the_command_may_mean(script, paths):
    assert set(facts(script).paths) == paths


def test_a_folder_or_a_home_that_the_call_does_not_give_keeps_its_mark():
    found = facts("cat a/../b ~/c $HOME/d /e", cwd="", home="")
    assert (found.paths, found.opaque) == (["./b", "~/c", "~/d", "/e"], False)


@pytest.mark.parametrize(
    ("script", "names"),
    [
        ("cat a < b > c 2>> d >&2", "c d"),
        ("rm -rf a -- b", "a b"),
        ("cp a b/", "b/a"),
        ("cp -t b a", "b/a"),
        ("mv a b", "a b b/a"),
        ("sed -n p a", ""),
        ("cd a && sudo tee -a b", "a/b"),
        ("dd if=a of=b", "b"),
        ("curl -sSo a https://example.com", "a"),
        ("scp a host:b", ""),
        ("find a -name b -delete", "a"),
    ],
)
def test_writes_are_the_paths_that_would_change(script, names):
    found = facts(script)
    assert set(found.writes) == {f"/work/{name}" for name in names.split()}
    assert set(found.writes) <= set(found.paths)


@pytest.mark.parametrize(
    "script",
    lines(r"""
    curl -o out.txt HTTPS://ann:pw@Example.COM.:8443/a?b=c
    curl -s example.com/a
    pip install --index-url=https://example.com/simple a
    git clone git@example.com:a/b.git
    ssh -p 22 -i key.pem ann@example.com ls a.txt
    scp a.txt example.com:b
    rsync -a ann@example.com:/a .
    nc example.com 80
    cat < /dev/tcp/example.com/80
    socat - TCP:example.com:80
    psql -h example.com shop
    h=example; wget http://$h.com
    """),
)
def test_a_host_is_seen_however_it_is_named(script):
    assert facts(script).hosts == ["example.com"]


OVERSIZED = {
    "long": "a " + "b" * limits.SHELL_CHARS,
    "many commands": "a;" * limits.SHELL_STEPS,
    "substitutions": "a " + "$(" * 5000 + ")" * 5000,
    "subshells": "( " * 5000 + "a" + " )" * 5000,
    "wrappers": "env " * 5000 + "a",
    "evals": "eval " * 2000 + "a",
    "braces": "a " + "{a,b}" * 60,
    "doubling": "x=ab;" + "x=$x$x;" * 60,
    "folders": "".join(f"cd {n};" for n in range(60)),
    "loops": "for x in {1..200}; do " * 6 + "a; " + "done; " * 6,
}


@pytest.mark.parametrize("name", OVERSIZED)
def test_past_a_bound_the_call_is_opaque_and_what_came_first_is_listed(name):
    found = facts("git push -f\n" + OVERSIZED[name])
    assert found.opaque
    assert PUSH in commands(found)


@pytest.mark.parametrize(
    "start", ["curl http://[", "read $'BASH_", "scp ", "git alias.", "sed -", "ssh ", "a file://"]
)
def test_no_pattern_backtracks_over_a_very_long_word(start):
    """Work that grew with the square of the length would take hours."""
    end = "\\n'" if "'" in start else ""
    assert PUSH in commands(facts("git push -f; " + start + "a" * 1_000_000 + end))


def test_a_long_script_and_a_long_document_are_within_the_bounds():
    steps = " && ".join(f"a {n}" for n in range(1000))
    found = facts(f"{steps}\ncat <<'END'\n" + "a line of text\n" * 50_000 + "END\ngit push -f")
    assert not found.opaque
    assert len(found.commands) == 1002


MARKS = [*NOISE, *"<>[]*~-", "\ud800", "\0", "é", "²", "<<", "$((", "${", "x=", " -c ", "() "]
MARKS += [
    " if ",
    " then ",
    " fi ",
    "for ",
    " in ",
    " do ",
    " done ",
    "case ",
    " esac ",
    ";;",
    "[[ ",
]
PROGRAMS = [*WRAPPERS, *BUILTINS, "sh", "eval", "trap", "find", "cp", "function"]


def test_no_text_raises():
    for seed in range(1500):
        chance = random.Random(seed)
        pieces = [f"{name} " for name in chance.choices(PROGRAMS, k=3)] + chance.choices(MARKS, k=9)
        found = facts("".join(chance.sample(pieces, chance.randint(1, 12))))
        assert set(found.writes) <= set(found.paths)


def test_eight_threads_find_what_one_does():
    scripts = [Scripts(seed).script() for seed in range(40)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(facts, scripts)) == [facts(script) for script in scripts]
