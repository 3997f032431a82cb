"""What the name of a setting, a field or an option says of its value."""

import enum
import functools

from perdure_contracts import limits
from perdure_gate.redaction.finders import near


class Says(enum.Enum):
    PASSWORD = enum.auto()
    """Whatever is written there is one."""
    SECRET = enum.auto()
    """The same, but it is never short and has no spaces."""
    PERHAPS = enum.auto()
    """It is a secret if it looks random."""
    HARDLY = enum.auto()
    """It is a secret if it looks random, and not like a digest or an id."""


_PASSWORD = r"pass(?:words?|wd|phrase|code)?|pwd?|_psw|psk"
_TELLING = rf"{_PASSWORD}|secret|[\w-]\.?(?:token|keys?)"
_LAST = rf"{_PASSWORD}|secret|tokens?|keys?|credentials?|auth|sig(?:nature)?"
_SUFFIX = r"\d{1,2}|prod|production|dev|test|staging|live|old|new|confirm|confirmation|value|base"
_SUFFIX += r"|data|b64|base64|string|hash"
ENDING = rf"(?i:(?:{_LAST})(?:[_-]?(?:{_SUFFIX}))?)"
"""For RE2: how every name ends that can say anything."""
TELLING_ENDING = rf"(?i:(?:{_TELLING})(?:[_-]?(?:{_SUFFIX}))?)"
"""The same, for those after which even a short value may be a secret."""
QUALIFIED = r"(?:PASSWORD|SECRET|TOKEN|API_KEY)_[A-Z0-9_]+"
"""As in `API_KEY_BILLING`. What follows the word more often makes it a name of something else."""
_OF_SOMETHING_ELSE = r"_(?:IDS?|NAME|ARN|UR[IL]|FILE|PATH|DIR|RE|REGEXP?|PATTERN|CHARS|OID)\Z"

# On a name in small letters, with _ between its words. The first that matches decides.
_MEANINGS: tuple[tuple[str, Says | None], ...] = (
    (r"(?:^|_)(?:is|has|use|show|ask|no|require|requires|allow|forgot|reset|change)_[a-z]+", None),
    (r"pass_?(?:words?|wd|phrase|code)|(?:^|_)pwd?", Says.PASSWORD),
    (r"(?:^|_)(?:first|second|last|next|render|compiler|single|multi|[a-z])_pass", None),
    (r"(?:_|require|master|db|admin|root|smtp|ssh|store)pass|masterauth|_psw", Says.PASSWORD),
    (r"^pass|(?:^|_)psk", Says.SECRET),
    (r"(?:page|next|continuation|sync|cancel|cancellation|idempotency|request)_?tokens?", None),
    (r"(?:public|pub|publishable|idempotency|cache|primary|foreign|sort|host|site)_?keys?", None),
    (r"secret|(?:api|secret)_?keys?", Says.SECRET),
    (
        r"(?:access|private|signing|encryption|master|account|auth|license|subscription)_?key",
        Says.SECRET,
    ),
    (r"(?:access|refresh|auth|api|bearer|bot|session|private|security|admin)_?token", Says.SECRET),
    (r"tokens?|credentials?|(?:^|_)auth|^sig|amz_signature|(?:app|client)_?key", Says.PERHAPS),
    (r"(?:^|_)key", Says.HARDLY),
)
_OF_ENVIRONMENT = {b"TOKEN": Says.SECRET, b"KEY": Says.PERHAPS}


@functools.lru_cache(limits.REMEMBERED_FIELD_NAMES)
def meaning(name: bytes) -> Says | None:
    words = near(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|b64").findall(name)
    stem = near(rf"_?(?:{_SUFFIX}|base_64|b_64)\Z").sub(b"", b"_".join(words).lower())
    says = next((says for end, says in _MEANINGS if near(rf"(?:{end})\Z").search(stem)), None)
    if says and name.isupper() and len(words) > 1:
        stronger = _OF_ENVIRONMENT.get(words[-1], says)
        return min(says, stronger, key=lambda each: each.value)
    if not says and near(rf"{QUALIFIED}\Z").search(name):
        return None if near(_OF_SOMETHING_ELSE).search(name) else Says.PERHAPS
    return says
