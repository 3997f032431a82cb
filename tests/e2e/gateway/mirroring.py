"""Deploying the mirror and desk apps, and names that are hard on a URL, a subject or a shell."""

import functools
import uuid
from pathlib import Path

MIRROR_APP = Path(__file__).with_name("mirror_app")
DESK_APP = Path(__file__).with_name("desk_app")

AWKWARD_NAMES = [
    "a/b",
    "a%2Fb",
    "a%252Fb",
    "a.b",
    "a b",
    "a+b",
    " a",
    "*",
    ">",
    "...",
    "../..",
    "/",
    "x/invoke/count",
    "oplog",
    "a?b#c",
    "{name}",
    "é",
    "e\u0301",
    "注文 می\u200cشود 🙂",
]


@functools.cache
def with_mirror(stack):
    stack.cli("deploy", MIRROR_APP)
    return stack


@functools.cache
def with_desk(stack):
    stack.cli("deploy", DESK_APP)
    return stack


def fresh_name():
    return uuid.uuid4().hex
