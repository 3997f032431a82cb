"""Where the next page of a history begins."""

from perdure_contracts.problems import Code, Refusal


def number_in(cursor: str) -> int | None:
    if cursor and not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 20):
        raise Refusal(Code.INVALID, "This is not a cursor. Send the one from the page before.")
    return int(cursor) if cursor else None
