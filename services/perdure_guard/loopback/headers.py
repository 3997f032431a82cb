"""HTTP headers, and which of them belong to one connection and are not passed on."""

Fields = list[tuple[bytes, bytes]]
"""In order, and with their names in lower case."""

_OF_ONE_HOP = frozenset(
    b"connection expect host keep-alive proxy-authenticate proxy-authorization proxy-connection "
    b"te trailer transfer-encoding upgrade".split()
)


def passed_on(fields: Fields, *also_dropped: bytes) -> Fields:
    dropped = [*also_dropped]
    for name, value in fields:
        if name == b"connection":
            dropped += (each.strip().lower() for each in value.split(b","))
    return [field for field in fields if field[0] not in _OF_ONE_HOP and field[0] not in dropped]


def by_name(fields: Fields) -> dict[str, str]:
    """A header that came twice has both its values, and so equals neither."""
    headers: dict[str, str] = {}
    for raw_name, raw_value in fields:
        name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers
