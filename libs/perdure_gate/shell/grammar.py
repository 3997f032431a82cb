"""Arranges tokens into a tree, with tree-sitter-bash.

It is given an outline of the script, with each simple command as one letter: `if c ; then c | c ;
fi`. Its own scanner cuts real text wrongly with no sign of an error. It splits `$a/$b/c` in two,
joins a line to the pipeline before it, and overlooks backquotes in a here-document.
"""

import re
from functools import cache
from itertools import accumulate

import tree_sitter
import tree_sitter_bash

from perdure_gate.shell import syntax
from perdure_gate.shell.findings import Exhausted, Findings
from perdure_gate.shell.syntax import COMMAND, Node, Token, bare

Branch = tree_sitter.Node

# Bash refuses these, and the grammar does not.
_EMPTY_BODY = re.compile(r"(then|else|do|\{) (fi|else|elif|done|\})")


class _Misparsed(Exception):
    pass


@cache
def _language() -> tree_sitter.Language:
    return tree_sitter.Language(tree_sitter_bash.language())


def arrange(tokens: list[Token], found: Findings) -> Node:
    """Where the tokens make no script the call is opaque, and its commands are taken in a row."""
    outline = " ".join(token.spelling for token in tokens) + "\n"
    # A parser belongs to one thread, and costs little to make.
    root = tree_sitter.Parser(_language()).parse(outline.encode()).root_node
    try:
        if root.has_error or _EMPTY_BODY.search(outline):
            raise _Misparsed
        builder = _Builder(tokens, found)
        script = builder.sequence(root.children)
        if builder.commands != sum(token.spelling == COMMAND for token in tokens):
            raise _Misparsed
    except (_Misparsed, Exhausted):
        found.opaque = True
        return syntax.Sequence([token.held for token in tokens if token.spelling == COMMAND])
    return script


class _Builder:
    def __init__(self, tokens: list[Token], found: Findings) -> None:
        starts = accumulate((len(token.spelling) + 1 for token in tokens), initial=0)
        self.tokens = dict(zip(starts, tokens, strict=False))
        self.found = found
        self.commands = 0

    def token(self, branch: Branch) -> Token:
        if branch.start_byte not in self.tokens:
            raise _Misparsed
        return self.tokens[branch.start_byte]

    def sequence(self, branches: list[Branch]) -> Node:
        steps: list[Node] = []
        for branch in branches:
            if branch.is_named:
                steps.append(self.chain(branch))
            elif branch.type == "&" and steps:
                steps[-1] = syntax.Subshell(steps[-1])
        return steps[0] if len(steps) == 1 else syntax.Sequence(steps)

    def chain(self, branch: Branch) -> Node:
        """Lists and pipelines are laid flat, since they nest as deep as they are long."""
        pipelines: list[list[Branch]] = [[]]
        operators = []
        waiting = [branch]
        while waiting:
            branch = waiting.pop()
            if branch.type in ("list", "pipeline"):
                waiting += reversed(branch.children)
            elif branch.type in ("&&", "||"):
                operators.append(branch.type)
                pipelines.append([])
            elif branch.is_named:
                pipelines[-1].append(branch)
        first, *rest = map(self.pipeline, pipelines)
        return syntax.Chain(first, list(zip(operators, rest, strict=True))) if rest else first

    def pipeline(self, branches: list[Branch]) -> Node:
        stages = [self.command(branch) for branch in branches]
        node = stages[0] if len(stages) == 1 else syntax.Pipeline(stages)
        return syntax.Negated(node) if self.token(branches[0]).negated else node

    def command(self, branch: Branch) -> Node:
        token = self.token(branch)
        if branch.type == "command":
            if token.spelling != COMMAND or branch.end_byte - branch.start_byte != len(COMMAND):
                raise _Misparsed
            self.commands += 1
            return token.held
        with self.found.deeper():
            if branch.type == "function_definition" and token.held.words:
                return syntax.Function(bare(token.held.words[0]), self.command(branch.children[-1]))
            node = self.compound(branch, token)
        last = branch.children[-1]
        closer = self.token(last.children[-1] if last.type == "do_group" else last)
        return syntax.Redirected(node, closer.held.redirects) if closer.held.redirects else node

    def compound(self, branch: Branch, token: Token) -> Node:
        children, words = branch.children, token.held.words
        match branch.type:
            case "subshell":
                return syntax.Subshell(self.sequence(children))
            case "compound_statement":
                return self.sequence(children)
            case "if_statement":
                return self.conditional(children)
            case "while_statement":
                body = self.sequence(children[-1].children)
                return syntax.While(self.sequence(children[:-1]), body)
            case "for_statement":
                return syntax.For(bare(words[0]), words[1:], self.sequence(children[-1].children))
            case "case_statement":
                items = [child for child in children if child.type == "case_item"]
                patterns = [word for item in items for word in self.token(item).held.words]
                return syntax.Case(words + patterns, [self.sequence(i.children[1:]) for i in items])
        raise _Misparsed

    def conditional(self, children: list[Branch]) -> Node:
        own = [child for child in children if not child.type.endswith("_clause")]
        branches = []
        for clause in [own, *(child.children for child in children if child.type == "elif_clause")]:
            then = [child.type for child in clause].index("then")
            branches.append((self.sequence(clause[:then]), self.sequence(clause[then:])))
        otherwise = [part for c in children if c.type == "else_clause" for part in c.children]
        return syntax.If(branches, self.sequence(otherwise))
