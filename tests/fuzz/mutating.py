"""Damage that leaves most of an input's form, since bytes changed at random are seldom JSON."""

import json

_ODD_VALUES = r"""
null true 0 -1 0.5 1e999 -1e999 NaN 9007199254740993 18446744073709551616 [] {} [[]] [null] {"":""}
"" "\u0000" "\ud800" "\n" "é" "İ" "{" "[]" "{}" "null" "1e999" "[1e999]" ".." "/" "~"
"""
_ODD_TEXTS = [*"\0\n\r\t \"'\\", "é", "İ", "ß", "٣", "²", "\u2028", "\ufeff", "😀", "9" * 30]
_HOLE = "<hole>"


def mutated(data, target, chance):
    for _ in range(chance.choice((1, 1, 2, 4))):
        lines = data.split(b"\n")
        at = chance.randrange(len(lines))
        if chance.random() < 0.8 and (line := _as_json(lines[at], target, chance)):
            data = b"\n".join([*lines[:at], line, *lines[at + 1 :]])
        else:
            data = _spliced(data, target, chance)
    return data


def _spliced(data, target, chance):
    start = chance.randint(0, len(data))
    end = start + chance.choice((0, 0, 1, 1, 4, 20))
    other, word = chance.choice(target.SEEDS), chance.choice(target.WORDS.split()).encode()
    pieces = (
        b"",
        chance.randbytes(1),
        chance.choice(_ODD_TEXTS).encode(),
        word,
        b" %b " % word,
        other[chance.randint(0, len(other)) :][: chance.randint(1, 80)],
        data[start:end] * chance.choice((2, 3, 120)),
    )
    return data[:start] + chance.choice(pieces) + data[end:]


def _as_json(line, target, chance):
    """With one of its values changed, or nothing if it has none."""
    try:
        places = list(_places(value := json.loads(line)))
    except (ValueError, RecursionError):
        return None
    if not places:
        return None
    (holder, key), (others_holder, others_key) = chance.choices(places, k=2)
    old, way = holder[key], chance.randrange(6)
    if way == 0:
        del holder[key]
    elif way == 1:
        holder[key] = json.loads(json.dumps(others_holder[others_key]))
    elif way == 2 and isinstance(old, dict):
        old[chance.choice(target.WORDS.split())] = _HOLE
    elif way == 3:
        holder[key] = chance.choice(target.WORDS.split())
    elif way == 4 and isinstance(old, str):
        text = _spliced(old.encode(errors="replace"), target, chance)
        holder[key] = text.decode(errors="surrogateescape")
    else:
        holder[key] = _HOLE
    return json.dumps(value).replace(f'"{_HOLE}"', chance.choice(_ODD_VALUES.split())).encode()


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
