"""E-mail addresses, and the numbers of phones, cards, bank accounts and US social security."""

from collections.abc import Iterator

from perdure_gate.redaction.finders import Finder, near
from perdure_gate.redaction.finds import Find

EMAIL, PHONE, CARD, IBAN, SSN = KINDS = ("email", "phone", "card_number", "iban", "us_ssn")

# In UTF-8, the first byte of a Latin, Greek or Cyrillic letter. Other scripts put no space
# between an address and the words around it.
_LEAD, _TRAIL = r"[\xc3-\xc5\xce-\xd1]", r"[\x80-\xbf]"
_MAILBOX_BACKWARDS = rf"(?:[\w.+-]|{_TRAIL}{_LEAD}|(?<=[A-Za-z])'(?=[A-Za-z](?!\w*[(=]))){{1,64}}"
_DOMAIN = rf"(?:(?>[0-9A-Za-z-]|{_LEAD}{_TRAIL}){{1,63}}+\.){{1,126}}([A-Za-z]{{2,24}}+)(?![\w(])"
_NOT_DOMAINS = (
    r"png|jpe?g|gif|svg|webp|avif|ico|css|[cm]?js|tsx?|json|ya?ml|txt|html|lock|patch|tgz|gz|"
    r"service|socket|timer|target|slice"
)
_USER_OF_URL = r"://[^\s/@\"]*\Z"

_ISSUED = (
    r"4\d{12}(?:\d{3}){0,2}"  # Visa
    r"|(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}"  # Mastercard
    r"|3[47]\d{13}"  # American Express
    r"|3(?:0[0-5]|[689]\d)\d{11}(?:\d\d)?"  # Diners Club
    r"|35(?:2[89]|[3-8]\d)\d{12}"  # JCB
    r"|(?:6011|64[4-9]\d|6[25]\d\d)\d{12}(?:\d{3})?"  # Discover, UnionPay
    r"|(?:220[0-4]|5018|5020|5038|5893|6304|6759|676[1-3])\d{12}"  # Mir, Maestro
)
_UUID = r"[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"
_IBAN_COUNTRIES = {
    15: "NO",
    16: "BE",
    18: "DK FI FK FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
_IBAN_LENGTHS = {
    code.encode(): length for length, codes in _IBAN_COUNTRIES.items() for code in codes.split()
}
_LABEL_END = r"""(?:[ _-]?(?:number|num|no\.?|#))?["']?(?: is| at| me at| me on)? ?[:=]? ?["']?"""


def finders() -> Iterator[Finder]:
    yield Finder(r"[\w\x80-\xbf+-](?:@|%40)[0-9A-Za-z\x80-\xd1-]+\.[0-9A-Za-z]", _email)
    grouped = r"[2-6]\d{3}[ -](?:\d{4}[ -]\d{4}[ -]\d{4}|\d{6}[ -]\d{4,5})"
    yield Finder(rf"\b(?:[2-6]\d{{12,18}}|{grouped})\b", _card)
    yield Finder(rf"(?i)(?:card|\bcc|\bpan){_LABEL_END}\d{{12,19}}\b", _labelled_card)
    yield Finder(r"\b[A-Z]{2}\d\d ?[0-9A-Z]{4} ?[0-9A-Z]{4}", _iban)
    yield Finder(r"\b\d{3}-\d\d-\d{4}\b", _ssn)
    yield Finder(rf"(?i)(?:ssn|social[ _-]?security){_LABEL_END}\d{{3}}", _labelled_ssn)
    yield Finder(r"\+[1-9](?:[ .()-]{0,2}\d){7}", _international_phone)
    american = r"(?:\b1[ .-])?(?:\([2-9]\d\d\) ?\d{3}[ .-]|\b[2-9]\d\d(?:-\d{3}-|\.\d{3}\.))\d{4}"
    british = r"\b0(?:2\d \d{4} \d{4}|[17]\d{3} \d{6}|1\d\d \d{3} \d{4})"
    yield Finder(rf"(?:{american}|{british})(?:x\d{{1,6}})?\b", _national_phone)
    labels = r"phone|\btel\.?|mobile|\bcell|\bfax|\bcall"
    yield Finder(rf"(?i)(?:{labels}){_LABEL_END}\(?\d(?:[ .()/-]{{0,2}}\d){{6}}", _labelled_phone)


def _email(data: bytes, start: int, end: int) -> Iterator[Find]:
    sign = start + 1
    after = sign + (1 if data[sign] == ord("@") else 3)
    mailbox = near(_MAILBOX_BACKWARDS).match(data[max(0, sign - 128) : sign][::-1])
    domain = near(_DOMAIN).match(data, after)
    if not mailbox or not domain or near(_NOT_DOMAINS).fullmatch(domain[1]):
        return
    name = mailbox[0][::-1].lstrip(b".+-")
    if near(r"%[0-9A-Fa-f]{2}.").match(data, max(0, sign - len(name) - 1), sign):
        name = name[2:]
    start = sign - len(name)
    is_version = near(r"v?\d+\.\d").match(data, after)
    is_login = name == b"git" or near(r":[~/]").match(data, domain.end())
    in_url = near(_USER_OF_URL).search(data, max(0, start - 256), start)
    if name and not (is_version or is_login or in_url):
        yield Find(start, domain.end(), EMAIL, (name + b"@" + domain[0]).lower())


def _card(data: bytes, start: int, end: int) -> Iterator[Find]:
    if _is_in_decimal(data, start, end) or _is_in_uuid(data, start, end):
        return
    has_more = near(r"\d{4}([ -])\d{4}\1\d{4}\1\d{4}\1\d{3}\b").match(data, start)
    for stop in (end, end + 4) if has_more else (end,):
        digits = _digits(data[start:stop])
        if near(_ISSUED).fullmatch(digits) and _passes_luhn(digits):
            yield Find(start, stop, CARD, digits)
            return


def _labelled_card(data: bytes, start: int, end: int) -> Iterator[Find]:
    """Of any issuer."""
    digits = near(r"\d+").search(data, start, end)
    if digits and _passes_luhn(digits[0]) and not _is_in_longer_number(data, *digits.span()):
        yield Find(*digits.span(), CARD)


def _passes_luhn(digits: bytes) -> bool:
    doubled = digits[-2::-2].translate(bytes.maketrans(b"0123456789", b"0246813579"))
    return sum(digit - ord("0") for digit in digits[::-2] + doubled) % 10 == 0


def _iban(data: bytes, start: int, end: int) -> Iterator[Find]:
    length = _IBAN_LENGTHS.get(data[start : start + 2])
    if length and (match := near(rf"(?: ?[0-9A-Z]){{{length}}}\b").match(data, start)):
        iban = match[0].replace(b" ", b"")
        if int("".join(str(int(each, 36)) for each in (iban[4:] + iban[:4]).decode())) % 97 == 1:
            yield Find(start, match.end(), IBAN, iban)


def _ssn(data: bytes, start: int, end: int) -> Iterator[Find]:
    digits = _digits(data[start:end])
    was_issued = near(r"(?!000|666|9)\d{3}(?!00)\d\d(?!0000)").match(digits)
    if was_issued and not _is_in_longer_number(data, start, end):
        yield Find(start, end, SSN, digits)


def _labelled_ssn(data: bytes, start: int, end: int) -> Iterator[Find]:
    if match := near(r"\d{3}([ .-]?)\d\d\1\d{4}\b").match(data, end - 3):
        yield Find(*match.span(), SSN, _digits(match[0]))


def _international_phone(data: bytes, start: int, end: int) -> Iterator[Find]:
    is_sum = near(r"(?<!\\)[\w)+\x03]").match(data, start - 1) if start else None
    is_other = near(r"\+(?:\d+\.\d+(?![.\d])|\d{4}-\d\d-\d\d|\d+(?:\.\d+){3}(?!\.?\d))")
    if is_sum or is_other.match(data, start, start + 64):
        return
    american = near(r"\+1[ .-]?\(?[2-9]\d\d\)?[ .-]?\d{3}[ .-]?\d{4}(?=x\d|\W|\Z)")
    other = near(r"\+[2-9](?:(?:[ .-]| ?\(|\) ?)?\d){8,14}(?=x\d|\W|\Z)")
    match = american.match(data, start) or other.match(data, start)
    # With nothing between its digits, a short one is more often a number with a sign.
    if match and (len(match[0]) > 11 or not match[0][1:].isdigit()):
        yield Find(start, _past_extension(data, match.end()), PHONE, _digits(match[0]))


def _national_phone(data: bytes, start: int, end: int) -> Iterator[Find]:
    if not _is_in_longer_number(data, start, end):
        digits = _digits(data[start:end].partition(b"x")[0])
        is_american = len(digits) == 10 and not digits.startswith(b"0")
        yield Find(
            start, _past_extension(data, end), PHONE, b"1" + digits if is_american else digits
        )


def _labelled_phone(data: bytes, start: int, end: int) -> Iterator[Find]:
    first = near(r"[(\d]").search(data, start, end)
    assert first
    match = near(r"\(?\d(?:(?:[ ./-]| ?\(|\) ?)?\d){6,14}(?=x\d|\W|\Z)").match(data, first.start())
    if not match or near(r"\(?\d{4}-\d\d-\d\d|\d+\.\d+\Z|\d+(?:\.\d+){3}\Z").match(match[0]):
        return
    if not (match[0].isdigit() and data[start : start + 4].lower() in (b"call", b"cell")):
        yield from _national_phone(data, *match.span())


def _past_extension(data: bytes, at: int) -> int:
    return match.end() if (match := near(r"x\d{1,6}").match(data, at)) else at


def _digits(text: bytes) -> bytes:
    return text.translate(None, b" ()+./-")


def _is_in_decimal(data: bytes, start: int, end: int) -> bool:
    is_fraction = near(r"\d\.").fullmatch(data, max(0, start - 2), start)
    return bool(is_fraction or near(r"\.\d").match(data, end))


def _is_in_longer_number(data: bytes, start: int, end: int) -> bool:
    goes_back = near(r"[\d\x03][.-]").fullmatch(data, max(0, start - 2), start)
    return bool(goes_back or near(r"[.-][\d\x03]").match(data, end))


def _is_in_uuid(data: bytes, start: int, end: int) -> bool:
    around = near(_UUID).finditer(data, max(0, start - 36), end + 36)
    return any(uuid.start() < end and start < uuid.end() for uuid in around)
