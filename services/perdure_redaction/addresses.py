"""What a model of names misses in an address: house numbers, flats and postcodes.

A street or a postcode that could be nothing else is an address by itself. It takes in the places,
numbers and flats next to it. Every repeat is bounded, so the time is linear.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from perdure_contracts.models_api import Name

_WORD = r"[A-ZÀ-ÖØ-ÞĀ-Ž][\w'\u2019.-]{0,30}"
_NUMBER = r"\d{1,5}[A-Za-z]?(?:[-/]\d{1,4})?"
_LINKED = (
    rf"(?:(?:de|du|des|la|le|del|della|dei|di|da|do|das|dos|los) |[dl]['\u2019]){{0,2}}{_WORD}"
)
_AFTER_THE_NAME = (
    "Street|St|Road|Rd|Avenue|Ave|Boulevard|Blvd|Lane|Ln|Drive|Dr|Court|Ct|Place|Pl|Square|Sq|Way"
    "|Terrace|Close|Crescent|Parkway|Pkwy|Highway|Hwy|Circle|Gardens|Grove|Row|Trail|Plaza|Mews"
)
_BEFORE_THE_NAME = (
    r"[Rr]ue|[Aa]venue|[Bb]oulevard|[Cc]hemin|[Qq]uai|[Ii]mpasse|Via|Viale|Corso|Piazza|Calle"
    r"|Paseo|Plaza|Avenida|Avda\.|Rua|Praça|[Uu]l\."
)
_ENDINGS = (
    r"stra(?:ß|ss)e|str\.|weg|gasse|platz|allee|damm|straat|laan|gracht|plein|gatan|vägen|vej"
    r"|veien|gade|gata|katu"
)
_FLAT = r"(?:Apartment|Apt\.?|Flat|Suite|Ste\.?) #?\d{1,5}[A-Z]?"
_BREAK = r"[\s,>]{1,8}"  # With the mark of a quoted e-mail.
_STATES = (
    "A[KLRZ]|C[AOT]|D[CE]|FL|GA|HI|I[ALN]|K[SY]|LA|M[ADEINOST]|N[CDEHJMVY]|O[HK]|PA|RI|S[CD]|T[NX]"
    "|UT|V[AT]|W[AIVY]"
)


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w.:-])(?:{'|'.join(patterns)})(?![\w-]|[.:]\d)")


_CERTAIN = _any_of(
    rf"{_NUMBER},? (?:(?:{_WORD}|\d{{1,3}}(?:st|nd|rd|th)) ){{1,4}}(?:{_AFTER_THE_NAME})"
    r"(?: [NS]?[EW]| [NS])?",
    rf"{_NUMBER},? (?:{_BEFORE_THE_NAME})(?: {_LINKED}){{1,4}}",
    rf"(?:{_BEFORE_THE_NAME})(?: {_LINKED}){{1,4}},? {_NUMBER}",
    rf"(?:{_WORD}(?:{_ENDINGS})|{_WORD} (?:Stra(?:ß|ss)e|Str\.|Weg|Platz|Allee)) {_NUMBER}",
    r"P\.? ?O\.? Box \d{1,6}",
    rf"(?:(?:PSC|Unit) \d{{1,5}},? Box \d{{1,5}}{_BREAK})?[ADF]PO,? A[AEP] \d{{5}}",
    rf"(?:{_STATES}),? \d{{5}}(?:-\d{{4}})?",  # Without ID and OR, which precede other numbers.
    r"[A-Z]{1,2}\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2}",  # The United Kingdom's
    r"[ABCEGHJ-NPRSTVXY]\d[A-Z] \d[A-Z]\d",  # Canada's
)
# A street in any language, told by the flat that follows it.
_WITH_A_FLAT = _any_of(
    rf"(?:{_NUMBER} (?:{_WORD} ){{0,3}}{_WORD}|(?:{_WORD} ){{1,3}}{_NUMBER}\.?){_BREAK}{_FLAT}"
)
_POSTCODE = _any_of(r"\d{5}(?:-\d{3,4})?", r"\d{4} ?[A-Z]{2}", r"\d{2,4}-\d{3}")
_PART = _any_of(_FLAT, r"(?:Unit|Floor) #?\d{1,5}[A-Z]?", r"\d{3,6}")
_BETWEEN_PARTS = re.compile(rf"\.?(?:{_BREAK})?")
# After a street, a town that the model does not know may stand before the postcode or the country.
_OVER_A_TOWN = re.compile(rf"(?:{_BREAK}{_WORD}(?<!\.)){{1,4}}{_BREAK}")


class _Piece(NamedTuple):
    start: int
    end: int
    what: Literal["name", "place", "address", "postcode", "part"]


def with_addresses(text: str, names: Iterable[Name]) -> list[Name]:
    """The model's names and the text's addresses, in order, with none overlapping another."""
    pieces = [_Piece(*name) for name in names]
    for pattern in (_CERTAIN, _WITH_A_FLAT):
        pieces += (_Piece(*match.span(), "address") for match in pattern.finditer(text))
    if any(piece.what != "name" for piece in pieces):
        pieces += (_Piece(*match.span(), "postcode") for match in _POSTCODE.finditer(text))
        pieces += (_Piece(*match.span(), "part") for match in _PART.finditer(text))
    return [name for run in _runs(text, sorted(pieces)) for name in _names_in(run)]


def _runs(text: str, pieces: Iterable[_Piece]) -> Iterator[list[_Piece]]:
    """Pieces that overlap, or stand side by side. A person beside an address is not part of it."""
    run: list[_Piece] = []
    last, has_address = _Piece(0, 0, "name"), False

    def joins(piece: _Piece) -> bool:
        if piece.start < last.end or "name" in (last.what, piece.what):
            return piece.start < last.end
        gaps = (_BETWEEN_PARTS, _OVER_A_TOWN) if has_address else (_BETWEEN_PARTS,)
        return any(gap.fullmatch(text, last.end, piece.start) for gap in gaps)

    for piece in pieces:
        if run and not joins(piece):
            yield run
            run, has_address = [], False
        run.append(piece)
        has_address |= piece.what == "address"
        last = piece if piece.end > last.end else last
    if run:
        yield run


def _names_in(run: list[_Piece]) -> Iterator[Name]:
    has = {piece.what for piece in run}
    if "address" in has or {"place", "postcode"} <= has:
        yield Name(run[0].start, max(piece.end for piece in run), "address")
        return
    for start, end, what in run:
        if what == "name" or what == "place":
            yield Name(start, end, what)
