import collections
import io
import socket
import threading
import typing

import httpx
import pytest

from perdure._state import CannotHold, capture
from tests.unit.sdk.specimens import (
    Agent,
    Box,
    Folder,
    Frozen,
    Model,
    Owner,
)


def local_instance():
    class Local:
        pass

    return Local()


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (
            lambda: {"a": [0, threading.Lock()]},
            'self.value["a"][1]: it is of the type _thread.lock',
        ),
        (lambda: Frozen(x for x in ()), "self.value.value: it is of the type generator"),
        (lambda: {3: iter([])}, "self.value[3]: it is of the type list_iterator"),
        (lambda: Model(other=io.StringIO()), "self.value.other: it is of the type _io.StringIO"),
        (lambda: collections.defaultdict(lambda: 0), "self.value.default_factory: it is a lambda"),
        (lambda: {object()}, "self.value<a member>: it is a bare object()"),
        (lambda: {"a": httpx.AsyncClient()}, 'self.value["a"]._'),
        (lambda: socket.socket.__new__(socket.socket), "it is of the type socket.socket"),
        (lambda: {}.keys(), "it is of the type dict_keys"),
        (lambda: ExceptionGroup("a", [ValueError()]), "it is of the type ExceptionGroup"),
        (lambda: Box[typing.Annotated[int, "a"]](item=1), "cannot be rebuilt"),
        (local_instance, "Local, which cannot be imported"),
        (Owner, "__del__"),
        (Folder, "a subclass of PurePosixPath"),
    ],
)
def test_what_cannot_be_held_is_refused_with_the_way_to_it(make, said):
    with pytest.raises(CannotHold) as refusal:
        capture(Agent(value=make()))
    assert said in str(refusal.value)
    assert "@perdure.save and @perdure.load" in str(refusal.value)


def test_the_way_to_something_very_deep_is_cut_short():
    chain = threading.Lock()
    for _ in range(5000):
        chain = [chain]
    with pytest.raises(CannotHold, match=r"self\.value(\[0\]){11}<4977 more steps>"):
        capture(Agent(value=chain))
