"""Tokens, their roles, and the one table of who may do what."""

import re
from enum import StrEnum
from typing import Literal

from perdure_contracts import limits
from perdure_contracts.base import Contract, Instant
from perdure_contracts.problems import Code, Refusal

TOKEN_NAME = rf"^[a-z0-9][a-z0-9_-]{{0,{limits.TOKEN_NAME_CHARS - 1}}}$"


class Role(StrEnum):
    VIEWER = "viewer"
    APPROVER = "approver"
    OPERATOR = "operator"
    ADMIN = "admin"


class Permission(StrEnum):
    """Each value completes the sentence "This token may ..."."""

    OBSERVE = "see apps and agents"
    INSPECT = "read agents' logs, files and results"
    AUDIT = "search, export and verify the record"
    CORRECT = "add corrections to the record"
    DECIDE = "see, approve and deny held calls"
    CONTAIN = "quarantine, restrict and lock down"
    GOVERN = "change rules and settings, and lift containment"
    OPERATE = "invoke and operate agents"
    USE_MODELS = "have the models read text"
    DEPLOY = "deploy apps"
    GRANT = "grant and revoke cards"
    ISSUE = "create, list and revoke tokens"
    APPOINT = "list people and give them roles"
    ENROL = "invite and revoke machines"
    KEEP_SECRETS = "set, list and delete secrets"


ROLES_WITH = {
    Permission.OBSERVE: (Role.VIEWER, Role.APPROVER, Role.OPERATOR, Role.ADMIN),
    # The log is exact, so it holds whatever secrets have passed through the agent.
    Permission.INSPECT: (Role.OPERATOR, Role.ADMIN),
    Permission.AUDIT: (Role.VIEWER, Role.APPROVER, Role.OPERATOR, Role.ADMIN),
    Permission.CORRECT: (Role.ADMIN,),
    Permission.DECIDE: (Role.APPROVER, Role.ADMIN),
    # Anyone who acts may tighten. Only an admin loosens.
    Permission.CONTAIN: (Role.APPROVER, Role.OPERATOR, Role.ADMIN),
    Permission.GOVERN: (Role.ADMIN,),
    Permission.OPERATE: (Role.OPERATOR, Role.ADMIN),
    Permission.USE_MODELS: (Role.OPERATOR, Role.ADMIN),
    Permission.DEPLOY: (Role.ADMIN,),
    Permission.GRANT: (Role.ADMIN,),
    Permission.ISSUE: (Role.ADMIN,),
    Permission.APPOINT: (Role.ADMIN,),
    Permission.ENROL: (Role.ADMIN,),
    Permission.KEEP_SECRETS: (Role.ADMIN,),
}


class Caller(Contract):
    """Whoever holds a token, or a person who has signed in."""

    name: str
    role: Role

    @property
    def is_person(self) -> bool:
        return "@" in self.name

    def may(self, permission: Permission) -> bool:
        return self.role in ROLES_WITH[permission]


class StoredToken(Caller):
    """In the `TOKENS` bucket, under its name."""

    version: Literal[1] = 1
    sha256: str
    """Of the token. It holds 256 random bits, so a slow hash would add nothing."""
    created_at: Instant
    created_by: str = ""


def checked_token_name(name: str) -> str:
    if not re.fullmatch(TOKEN_NAME, name):
        raise Refusal(
            Code.INVALID,
            f"{name!r} cannot name a token. Use up to {limits.TOKEN_NAME_CHARS} lower-case "
            "letters, digits, - and _, and begin with a letter or a digit.",
        )
    return name
