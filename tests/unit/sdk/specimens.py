"""The classes that the tests of snapshots hold, and the round trip itself."""

import dataclasses
import datetime as dt
import enum
import json
import typing
from pathlib import PurePosixPath

import pydantic
import pytest

import perdure
from perdure._state import capture, restore

T = typing.TypeVar("T")


class Agent:
    def __init__(self, **attributes):
        vars(self).update(attributes)

    def greet(self):
        return self.name

    @classmethod
    def create(cls):
        return cls()


class Slotted:
    __slots__ = ("__hidden", "shown", "unset")

    def __init__(self):
        self.__hidden, self.shown = [1], None

    def hidden(self):
        return self.__hidden


class Colour(enum.Enum):
    RED = (1, 2)


class Level(enum.IntEnum):
    LOW = 1


class Mode(enum.StrEnum):
    ON = "on"


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Point(typing.NamedTuple):
    x: int
    y: object = 0


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    value: object


@dataclasses.dataclass
class Pair(typing.Generic[T]):
    left: T


class Model(pydantic.BaseModel, extra="allow"):
    count: int = 0
    label: str = "none"
    _notes: list = pydantic.PrivateAttr(default_factory=list)

    @pydantic.field_validator("count")
    @classmethod
    def double(cls, count):
        return count * 2


class Box(pydantic.BaseModel, typing.Generic[T]):
    item: T


class Numbers(pydantic.RootModel[list[int]]):
    pass


class Account(pydantic.BaseModel, frozen=True):
    key: pydantic.SecretStr
    site: pydantic.HttpUrl
    database: pydantic.PostgresDsn
    opened: dt.datetime


class Text(str):
    def __str__(self):
        return "overridden"


class Count(int):
    pass


class Guarded(dict):
    def __setitem__(self, key, value):
        raise AssertionError

    def items(self):
        raise AssertionError


class Moment(dt.datetime):
    pass


class Dotted(dict):
    def __init__(self):
        self.__dict__ = self


class Town:
    def __init__(self, name):
        self.roads = set()
        self.name = name

    def __hash__(self):
        return hash(self.name)

    def __eq__(self, other):
        return self.name == other.name


class Owner:
    def __del__(self):
        pass


class Folder(PurePosixPath):
    pass


@perdure.tool
async def knife(target: str) -> str:
    return target


def fails():
    raise AssertionError


def again(agent):
    text = capture(agent)
    json.loads(text.encode(), parse_constant=pytest.fail)
    return restore(type(agent), text)


def copied(value):
    return again(Agent(value=value)).value
