"""Random values in the shapes that their issuers use. None was ever issued."""

import base64
import json
import string
import textwrap
import uuid
from collections.abc import Callable
from random import Random

_ALNUM = string.ascii_letters + string.digits
_URL_SAFE = _ALNUM + "-_"


def makers(dice: Random) -> dict[str, Callable[[], str]]:
    def of(alphabet: str, count: int) -> str:
        return "".join(dice.choices(alphabet, k=count))

    def digits(count: int) -> str:
        return of(string.digits, count)

    def hexadecimal(count: int) -> str:
        return of("0123456789abcdef", count)

    def encoded(count: int) -> str:
        return base64.b64encode(dice.randbytes(count)).decode()

    def password() -> str:
        word = dice.choice(["Tr0ub4dor", "winter", "Maple", "hunter", "s3cure", "Otter"])
        return dice.choice([word + digits(4), f"{word}_{digits(2)}!", of(_ALNUM, 16)])

    def jwt() -> str:
        parts = ({"alg": "HS256", "typ": "JWT"}, {"sub": digits(8), "exp": 1_900_000_000})
        head = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in parts)
        return ".".join([*(part.rstrip("=") for part in head), of(_URL_SAFE, 43)])

    def private_key(kind: str) -> str:
        rims = [f"-----{end} {kind}PRIVATE KEY-----" for end in ("BEGIN", "END")]
        return "\n".join([rims[0], *textwrap.wrap(encoded(300), 64), rims[1]])

    def email() -> str:
        person = dice.choice(["j.alvarez", "mkeller", "dana+orders", "t_nguyen"]) + digits(2)
        return f"{person}@{dice.choice(['gmail.com', 'fernwood.co.uk', 'mail.halcyon.io'])}"

    def area() -> str:
        return dice.choice(["212", "312", "415", "617"])

    return {
        "password": password,
        "alnum32": lambda: of(_ALNUM, 32),
        "hex32": lambda: hexadecimal(32),
        "hex64": lambda: hexadecimal(64),
        "base64": lambda: encoded(18),
        "base64_long": lambda: encoded(64),
        "basic": lambda: base64.b64encode(f"shop:{password()}".encode()).decode(),
        "jwt": jwt,
        "private_key": lambda: private_key("OPENSSH "),
        "private_key_json": lambda: private_key("").replace("\n", r"\n"),
        "anthropic": lambda: f"sk-ant-api03-{of(_URL_SAFE, 93)}AA",
        "aws_id": lambda: "AKIA" + of(string.ascii_uppercase + "234567", 16),
        "aws_secret": lambda: encoded(30),
        "azure": lambda: encoded(64),
        "digitalocean": lambda: f"dop_v1_{hexadecimal(64)}",
        "github": lambda: f"ghp_{of(_ALNUM, 36)}",
        "github_fine": lambda: f"github_pat_{of(_ALNUM, 22)}_{of(_ALNUM, 59)}",
        "gitlab": lambda: f"glpat-{of(_URL_SAFE, 20)}",
        "google": lambda: f"AIza{of(_URL_SAFE, 35)}",
        "huggingface": lambda: f"hf_{of(string.ascii_letters, 34)}",
        "npm": lambda: f"npm_{of(_ALNUM, 36)}",
        "openai": lambda: f"sk-proj-{of(_URL_SAFE, 74)}T3BlbkFJ{of(_URL_SAFE, 74)}",
        "pypi": lambda: f"pypi-AgEIcHlwaS5vcmc{of(_URL_SAFE, 150)}",
        "sendgrid": lambda: f"SG.{of(_URL_SAFE, 22)}.{of(_URL_SAFE, 43)}",
        "slack": lambda: f"xoxb-{digits(12)}-{digits(13)}-{of(_ALNUM, 24)}",
        "slack_hook": lambda: f"T0{digits(7)}/B0{digits(9)}/{of(_ALNUM, 24)}",
        "stripe": lambda: f"sk_live_{of(_ALNUM, 99)}",
        "telegram": lambda: f"7{digits(9)}:AA{of(_URL_SAFE, 33)}",
        "email": email,
        "phone_e164": lambda: f"+1{area()}7{digits(2)}{digits(4)}",
        "phone_us": lambda: f"({area()}) 7{digits(2)}-{digits(4)}",
        "phone_dashed": lambda: f"{area()}-7{digits(2)}-{digits(4)}",
        "phone_uk": lambda: f"+44 20 7946 0{digits(3)}",
        "visa": lambda: _with_luhn(f"4{digits(14)}"),
        "amex": lambda: _with_luhn(f"37{digits(12)}"),
        "mastercard_spaced": lambda: _in_fours(_with_luhn(f"54{digits(13)}")),
        "iban": lambda: _german_iban(digits(18)),
        "iban_spaced": lambda: _in_fours(_german_iban(digits(18))),
        "ssn": lambda: (
            f"{dice.randint(100, 599)}-{dice.randint(10, 99)}-{dice.randint(1000, 9999)}"
        ),
        "sha1": lambda: hexadecimal(40),
        "uuid": lambda: str(uuid.UUID(bytes=dice.randbytes(16), version=4)),
        "millis": lambda: f"17{digits(11)}",
        "digits12": lambda: digits(12),
    }


def _with_luhn(number: str) -> str:
    doubled = (int(digit) * (2 - at % 2) for at, digit in enumerate(reversed(number)))
    return f"{number}{-sum(sum(divmod(each, 10)) for each in doubled) % 10}"


def _german_iban(account: str) -> str:
    return f"DE{98 - int(f'{account}131400') % 97:02}{account}"


def _in_fours(text: str) -> str:
    return " ".join(textwrap.wrap(text, 4))
