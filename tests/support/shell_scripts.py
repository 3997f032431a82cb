"""Random harmless scripts, whose only programs are the stand-ins p0 to p3 and a few wrappers."""

import random
import re

WRAPPERS = ["env", "timeout", "nice", "nohup", "stdbuf", "bash", "sh", "cat"]
PROGRAMS = ["p0", "p1", "p2", "p3"]

WORDS = r"""
a b -f --x=y 'q r' "s t" a\ b '' "" $'a\tb' $'\x41\101' $"l" a'b'"c" \# a#b = == ] ! if done
$x "$x" ${x} $x$y "$x/$y" $x/$y/c -o=$x/$y-z "${y}z" '$x' \$x "\$x" "a\b" "\\" $ a$ "$"
{a,b} {a,b}{c,d} x{,y} {a} {} {a,{b,c}} {1..3} {c..a} "{a,b}" {a\,b} {a},b} {{a,b}} {$x,"$y"}
~ ~/a "~" \~ a~ a=~/b --a=~/b ~"/a" $HOME "$HOME/a" $PWD "$(pwd)" "$@" "$1" $@
"""
NOISE = [*" \n\t;&|()'\"\\`#{}$!=", "\\\n", "$(", "&&", "<<E\n", "\nE\n", " p1 ", "2>&1", "<<<"]


def quoted(text):
    return "'" + text.replace("'", "'\\''") + "'"


class Scripts:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.words = [*_split(WORDS), "a\\\nb", '"a\\\nb"', "'a\nb'"]

    def script(self):
        return "x=a y='b c'\n" + self.lines(3)

    def damaged(self):
        """With a few characters put in or taken out, which is where parsers come to differ."""
        text = self.script()
        for _ in range(self.random.randint(1, 2)):
            at = self.random.randrange(12, len(text))
            text = text[:at] + self.pick(["", *NOISE]) + text[at + self.pick([0, 0, 1]) :]
        return text

    def lines(self, depth):
        text = self.command(depth)
        for _ in range(self.random.randint(0, 2)):
            joint = self.pick(["; ", "\n", " && ", " || ", " | ", " &&\n", " # p3 'c\n", "\n\n"])
            text += joint + self.command(depth)
        return text

    def simple(self):
        program = self.pick(PROGRAMS)
        name = self.pick([program] * 4 + [f"\\{program}", f"'p'{program[1]}", f"p\\\n{program[1]}"])
        words = [name, *(self.pick(self.words) for _ in range(self.random.randint(0, 3)))]
        if self.random.random() < 0.2:
            redirect = self.pick([">out", "2>&1", "</dev/null", "<<<w", "&>>out", ">&2"])
            words.insert(self.random.randint(0, len(words)), redirect)
        return self.pick([" ", " ", "\t", " \\\n"]).join(words)

    def command(self, depth):
        if depth == 0 or self.random.random() < 0.3:
            return self.simple()
        form = self.pick(FORMS)
        # Each level has its own name for a function and for a document's end, so nothing recurs.
        form = form.replace("NAME", f"f{depth}").replace("END", f"E{depth}")
        fills = {
            "LINES": lambda: self.lines(depth - 1),
            "QUOTED": lambda: quoted(self.lines(depth - 1)),
            "SIMPLE": self.simple,
            "WORD": lambda: self.pick(self.words),
        }
        return re.sub("|".join(fills), lambda slot: fills[slot[0]](), form)


def _split(text):
    return re.findall(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\])+""", text)


FORMS = [
    "( LINES )",
    "{ LINES; }",
    "{ LINES\n} >out",
    "{ ! SIMPLE; }",
    "{ time SIMPLE; }",
    "( SIMPLE & wait )",
    "if LINES; then LINES; fi",
    "if SIMPLE\nthen SIMPLE\nelif SIMPLE; then LINES; else SIMPLE; fi",
    "for x in WORD WORD; do LINES; done",
    "for y in a b\ndo SIMPLE; x=$y; SIMPLE && continue; x=c; done",
    "while SIMPLE; do LINES; break; done",
    "case WORD in a|b) LINES;; (c) ;; *) SIMPLE;& d) SIMPLE\nesac",
    "{ NAME() { LINES; }; NAME WORD WORD; }",
    "{ function NAME { local x=WORD; SIMPLE; return; }; NAME; }",
    "x=WORD",
    "y=WORD",
    "y+=WORD",
    "export x=WORD",
    "x=WORD SIMPLE",
    "x=WORD eval QUOTED",
    "{ x=p2; $x WORD; }",
    "unset y",
    "read x <<<z",
    "set -- WORD WORD",
    "cd sub",
    "cd missing",
    "cd",
    "{ cd sub && SIMPLE; cd -; }",
    "{ pushd sub; SIMPLE; popd; }",
    "{ SIMPLE || exit; }",
    "[[ a < WORD && ( -n $x ) ]]",
    "z=$(LINES\n)",
    'z="$( LINES )"',
    "z=`p1 a \\`p2 b\\``",
    "p0 <(LINES\n)",
    "p0 \"$(cat <<'END'\nit's (p3\nEND\n)\"",
    "{ p0 <<END\n`p1 a` ' $(p2 b)\n\\$(p3)\nEND\n}",
    "{ p0 <<-'END' | p1; p2\n\t$(p3)\n\tEND\n}",
    "{ bash <<'END'\nLINES\nEND\n}",
    "{ cat <<END | bash\np1 $x \\$HOME\nEND\n}",
    "bash <<< QUOTED",
    "bash -c QUOTED",
    "bash -xc QUOTED zero WORD",
    "sh -c 'p1 \"$1\"' zero WORD",
    "eval QUOTED",
    "eval SIMPLE",
    "trap 'p1 a; p2 ~' EXIT",
    "command SIMPLE",
    "( exec SIMPLE )",
    "env -u Q A=b SIMPLE",
    "env -C sub SIMPLE",
    "env -S 'p1 \"a b\"' WORD",
    "timeout -k 9 --signal=TERM 60 SIMPLE",
    "nice -n5 nohup stdbuf -oL SIMPLE",
]
