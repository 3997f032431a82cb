"""Cuts a script into simple commands, operators and reserved words."""

import re

from perdure_gate.shell.findings import Exhausted, Findings
from perdure_gate.shell.grammar import arrange
from perdure_gate.shell.syntax import (
    COMMAND,
    FUNCTION,
    PATTERN,
    Computed,
    Node,
    Redirect,
    Simple,
    Text,
    Token,
    Variable,
    Word,
    bare,
)
from perdure_gate.shell.words import WordReader

_BLANKS = re.compile(r"(?>[ \t]|\\\n)*+(?:#[^\n]*)?")
_OPERATOR = re.compile(r";;&|;;|;&|&&|\|\||\|&|&(?!>)|[;|()]")
_REDIRECT = re.compile(r"<<<|<<-|<<|<>|<&|>>|>&|>\||&>>|&>|[<>](?!\()")
_PARENTHESES = re.compile(r"[ \t]*\([ \t]*\)")
_TIME_OPTIONS = re.compile(r"(?:[ \t]+-p(?=\s))?(?:[ \t]+--(?=\s))?")
_TIMED_BY_BASH = re.compile(
    r"\(|\w+\+?=|(?:[{!]|\[\[|if|for|select|while|until|case|function|time|coproc)[\s(\\]"
)
_TEST_OPERATORS = re.compile(r"[()|&]|[<>](?!\()")
_LINE = re.compile(r"([^\n]*)\n?")
_CONTINUED_LINE = re.compile(r"((?>[^\n\\]+|\\.?)*+)\n?", re.DOTALL)

_LINE_COST = 32

_SPELLINGS = {";;&": ";;", ";&": ";;", "|&": "|"}
_OPENERS = {"if", "while", "until", "{"}
_DIVIDERS = {"then", "elif", "else", "do"}
_CLOSERS = {"fi", "done", "esac", "}"}
_ENDS_A_COMMAND = {COMMAND, ")", *_CLOSERS}
_CASE = "case w in"
_FOR = "for v"


def parse(text: str, found: Findings) -> Node:
    found.spend(chars=len(text))
    return _Reader(text, found).script()


def parse_what_fits(text: str, found: Findings) -> Node:
    """Past a bound the call is opaque, and the commands before that point still count."""
    reader = _Reader(text, found)
    script = _Script(reader, nested=False)
    try:
        script.read()
    except Exhausted:
        found.opaque = True
    found.start_again()
    return arrange(script.tokens, found)


class _Reader(WordReader):
    def script(self, *, nested: bool = False) -> Node:
        script = _Script(self, nested)
        script.read()
        return arrange(script.tokens, self.found)


class _Script:
    """The tokens of one script. Each substitution in it is a script of its own."""

    def __init__(self, reader: WordReader, nested: bool) -> None:
        self.reader = reader
        self.found = reader.found
        self.nested = nested
        self.tokens: list[Token] = []
        self.documents: list[Redirect] = []
        self.subshells = 0
        self.negated = False

    @property
    def last(self) -> str:
        return self.tokens[-1].spelling if self.tokens else ""

    def read(self) -> None:
        reader = self.reader
        while self._more():
            if reader.sees("\n"):
                self._end_line()
                self._end_command()
            elif self.last in (_CASE, ";;"):
                self._pattern()
            elif computed := reader.arithmetic("(("):
                self._add(COMMAND, [(Text("let"),), (computed,)])
            elif operator := reader.take(_OPERATOR):
                if operator[0] == ")" and self.nested and not self.subshells:
                    self.found.opaque |= bool(self.documents) or self._may_lose_a_semicolon()
                    return
                self.subshells += (operator[0] == "(") - (operator[0] == ")")
                self._add(_SPELLINGS.get(operator[0], operator[0]))
            else:
                self._command()
        self.found.opaque |= self.nested or bool(self.documents)

    def _may_lose_a_semicolon(self) -> bool:
        """Bash 5.2 prints a substitution and reads it again, less a `;` after a here-document."""
        redirects = (redirect for token in self.tokens for redirect in token.held.redirects)
        has_document = any(redirect.operator in ("<<", "<<-") for redirect in redirects)
        return has_document and any(token.spelling == ";" for token in self.tokens[:-1])

    def _more(self) -> bool:
        self.found.spend()
        self.reader.take(_BLANKS)
        return self.reader.at < len(self.reader.text)

    def _word(self) -> Word:
        return self.reader.word() if self._more() else ()

    def _add(self, spelling: str, words: list[Word] | None = None) -> Simple:
        self.tokens.append(Token(spelling, Simple(words or []), self.negated))
        self.negated = False
        return self.tokens[-1].held

    def _end_command(self) -> None:
        if self.last in _ENDS_A_COMMAND:
            self._add(";")

    def _command(self) -> None:
        word = self.reader.word()
        name = bare(word)
        if self._reserved(name):
            return
        if name and "=" not in name and self.reader.take(_PARENTHESES):
            self._add(FUNCTION, [word])
        elif self.last in _ENDS_A_COMMAND:
            # Only redirections may follow a compound command.
            held = self.tokens[-1].held
            count = len(held.words)
            self._fill(held, word)
            self.found.opaque |= len(held.words) > count
        else:
            self._fill(self._add(COMMAND), word)

    def _reserved(self, name: str) -> bool:
        if name in _DIVIDERS or name in _CLOSERS:
            self._end_command()
            self._add(name)
        elif name in _OPENERS:
            self._add(name)
        elif name in ("for", "select"):
            self._for()
        elif name == "case":
            self._add(_CASE, [self._word()])
            self.found.opaque |= bare(self._word_on_any_line()) != "in"
        elif name == "function":
            self._add(FUNCTION, [self._word()])
            self.reader.take(_PARENTHESES)
        elif name == "[[":
            self._test()
        elif name in ("!", "time", "coproc"):
            self._prefix(name)
        else:
            return False
        return True

    def _prefix(self, name: str) -> None:
        if name == "!":
            self.negated = True
        elif name == "coproc":
            self.found.opaque = True
        else:
            # `time` is also a program, with options. It stays a word unless bash alone can mean it.
            reader, start = self.reader, self.reader.at
            reader.take(_TIME_OPTIONS)
            self._more()
            if not _TIMED_BY_BASH.match(reader.text, reader.at):
                reader.at = start
                self._fill(self._add(COMMAND), (Text("time"),))

    def _fill(self, command: Simple, word: Word) -> None:
        """Add the word just read, and the rest of the simple command."""
        reader = self.reader
        while True:
            name = bare(word)
            descriptor = ""
            if reader.sees("<", ">") and name.isascii() and name.isdigit():
                descriptor, word = name, ()
            elif reader.sees("<", ">") and name.startswith("{"):
                self.found.opaque = True
            elif reader.sees("(") and name.endswith("="):
                word = (*word, self._array())
            if word:
                command.words.append(word)
            if operator := reader.take(_REDIRECT):
                command.redirects.append(self._redirect(descriptor, operator[0]))
            word = self._word()
            if not word and not _REDIRECT.match(reader.text, reader.at):
                return

    def _redirect(self, descriptor: str, operator: str) -> Redirect:
        redirect = Redirect(descriptor, operator, self._word())
        # In `>&-x` the dash ends the redirection, and `x` is the next word.
        match redirect.word:
            case ():
                self.found.opaque = True
            case (Text(text, False), *rest) if operator[-1] == "&" and text[0] == "-":
                self.found.opaque |= bool(text[1:] or rest)
        if operator in ("<<", "<<-"):
            self.documents.append(redirect)
        return redirect

    def _array(self) -> Computed:
        reader, start = self.reader, self.reader.at
        reader.at += 1
        inside: Word = ()
        while word := self._word_on_any_line():
            inside += word
        reader.at += reader.sees(")")
        return Computed(inside, reader.text[start : reader.at])

    def _word_on_any_line(self) -> Word:
        while self._more() and self.reader.sees("\n"):
            self._end_line()
        return self._word()

    def _for(self) -> None:
        self._more()
        if computed := self.reader.arithmetic("(("):
            self._add(_FOR, [(Text("_"),), (computed,)])
        else:
            words = self._add(_FOR, [self._word()]).words
            following = bare(self._word_on_any_line())
            if following == "in":
                words += iter(self._word, ())
            else:
                words.append((Variable("@", "$@", quoted=True),))
                self.found.opaque |= following not in ("", "do")
            if following == "do":
                self._add(";")
                self._add("do")
                return
        self.reader.at += self._more() and self.reader.sees(";")
        self._add(";")

    def _pattern(self) -> None:
        reader = self.reader
        opened = reader.sees("(")
        reader.at += opened
        words = [self._word()]
        if bare(words[0]) == "esac" and not opened:
            self._add("esac")
            return
        while self._more() and reader.sees("|"):
            reader.at += 1
            words.append(self._word())
        self.found.opaque |= not reader.sees(")")
        reader.at += reader.sees(")")
        self._add(PATTERN, words)

    def _test(self) -> None:
        """Inside `[[ ]]` nothing is an operator of the shell, or a pattern of file names."""
        words = self._add(COMMAND, [(Text("[[", quoted=True),)]).words
        while True:
            if word := self._word_on_any_line():
                words.append(
                    tuple(
                        part._replace(quoted=True) if isinstance(part, Text | Variable) else part
                        for part in word
                    )
                )
                if bare(word) == "]]":
                    return
            elif self.reader.take(_TEST_OPERATORS):
                # In a regular expression, this begins no comment.
                self.found.opaque |= self.reader.sees("#")
            else:
                self.found.opaque = True
                return

    def _end_line(self) -> None:
        self.reader.at += 1
        for redirect in self.documents:
            redirect.word = self._document(redirect)
        self.documents.clear()

    def _document(self, redirect: Redirect) -> Word:
        reader = self.reader
        texts = [part for part in redirect.word if isinstance(part, Text)]
        self.found.opaque |= len(texts) < len(redirect.word)
        end = "".join(part.text for part in texts)
        quoted = any(part.quoted for part in texts)
        self.found.opaque |= "$" in end
        lines = []
        while reader.at < len(reader.text):
            taken = reader.take(_LINE if quoted else _CONTINUED_LINE)
            assert taken
            self.found.spend(0, chars=_LINE_COST)
            line = taken[1].replace("\\\n", "")
            line = line.lstrip("\t") if redirect.operator == "<<-" else line
            if line == end:
                break
            # Inside a substitution, some versions of bash end the document at `END)` too.
            self.found.opaque |= self.nested and line.startswith(end) and ")" in line
            lines.append(line + "\n")
        else:
            self.found.opaque = True
        body = "".join(lines)
        return (Text(body, quoted=True),) if quoted else reader.document(body)
