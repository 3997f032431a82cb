"""Secrets of every kind, for tests of leaks. They are made anew, so the repository holds none.

secrets = planted()
...send `as_text(secrets)`, or each one's `.text`...
assert leaks(secrets, what_was_stored) == []
"""

import base64
import json
import random
import string
import textwrap
import uuid
from typing import NamedTuple


class Planted(NamedTuple):
    kind: str
    value: str
    """What must be found nowhere afterwards."""
    text: str
    """The value, with whatever around it gives it away."""


# A number and a letter in braces stand for so many random characters of that alphabet.
_ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "c": string.ascii_uppercase + string.digits,
    "l": string.ascii_lowercase + string.digits,
    "x": "0123456789abcdef",
    "d": string.digits,
}
_TOKENS = """
    aws_access_key AKIA{16c}  aws_bedrock_key ABSK{120a}==  google_api_key AIza{20a}-{14a}
    google_oauth_token ya29.a0{60a}_{40a}  google_client_secret GOCSPX-{28a}
    azure_client_secret {3a}8Q~{34a}  alibaba_access_key LTAI{20a}  digitalocean_token dop_v1_{64x}
    cloudflare_token v1.0-{24x}-{146x}  heroku_token HRKU-AA{58a}  fly_token fo1_{43a}
    netlify_token nfp_{36a}  vault_token hvs.{90a}  pulumi_token pul-{40x}
    doppler_token dp.st.dev.{43a}  tailscale_key tskey-auth-{12a}-{32a}
    openshift_token sha256~{43a}  databricks_token dapi{32x}  planetscale_token pscale_pw_{43a}
    supabase_key sbp_{40x}  onepassword_token ops_eyJ{250a}  private_key AGE-SECRET-KEY-1{58c}
    github_token ghp_{36a}  github_token github_pat_{22a}_{59a}  gitlab_token glpat-{20a}
    atlassian_token ATATT3{177a}={8c}  npm_token npm_{36a}  pypi_token pypi-AgEI{150a}
    rubygems_token rubygems_{48x}  nuget_key oy2{43l}  docker_token dckr_pat_{27a}
    artifactory_token AKCp{69a}  circleci_token CCIPAT_{22a}_{40x}  buildkite_token bkua_{40x}
    sonar_token squ_{40x}  anthropic_key sk-ant-api03-{50a}_{42a}AA  openai_key sk-proj-{70a}-{80a}
    openai_key sk-{48a}  openrouter_key sk-or-v1-{64x}  huggingface_token hf_{34a}
    groq_key gsk_{52a}  xai_key xai-{80a}  perplexity_key pplx-{48a}  replicate_token r8_{37a}
    nvidia_key nvapi-{64a}  pinecone_key pcsk_{6a}_{63a}  langsmith_key lsv2_pt_{32x}_{10x}
    slack_token xoxb-{12d}-{13d}-{24a}  slack_webhook hooks.slack.com/services/T{8c}/B{10c}/{24a}
    discord_webhook discord.com/api/webhooks/{18d}/{68a}  discord_token MTA{23a}.{6a}.{38a}
    teams_webhook webhook.office.com/webhookb2/{uuid}@{uuid}/IncomingWebhook/{32x}/{uuid}
    telegram_token {10d}:AA{33a}  stripe_key sk_live_{24a}  square_token sq0atp-{22a}
    braintree_token access_token$production${16l}${32x}  plaid_token access-production-{uuid}
    shopify_token shpat_{32x}  twilio_key SK{32x}  sendgrid_key SG.{22a}.{43a}
    mailgun_key key-{32x}  brevo_key xkeysib-{64x}-{16a}  notion_token ntn_{11d}{35a}
    linear_key lin_api_{40a}  airtable_token pat{14a}.{64x}  figma_token figd_{40a}
    hubspot_token pat-na1-{uuid}  dropbox_token sl.{140a}  facebook_token EAAC{150a}
    postman_key PMAK-{24x}-{34x}  sentry_token sntryu_{64x}  grafana_token glsa_{32a}_{8x}
    newrelic_key NRAK-{27c}  dynatrace_token dt0c01.{24c}.{64c}
    sourcegraph_token sgp_{16x}_{40x}  square_token EAAAl{59a}
    terraform_token {14a}.atlasv1.{67a}  mailchimp_key {32x}-us14  perdure_token perdure.ci.{43a}
"""
_SETTINGS = {
    "password": (
        "postgresql://app:%s@db.example.com:5432/shop",
        "DB_PASSWORD=%s",
        "password: %s",
        '{"password": "%s"}',
        "mysql -u root -p%s shop",
        "curl -u admin:%s https://example.com",
        "deploy --password %s",
    ),
    "secret": (
        "Authorization: Bearer %s",
        "X-Api-Key: %s",
        "AWS_SECRET_ACCESS_KEY=%s",
        "https://example.com/v1?access_token=%s&page=2",
        "Cookie: theme=dark; sessionid=%s",
    ),
}


def planted(seed=None) -> list[Planted]:
    """Some 100, of every built-in kind."""
    rng = random.Random(seed)
    words = _TOKENS.split()
    bare = [(kind, filled(form, rng)) for kind, form in zip(words[::2], words[1::2], strict=True)]
    bare += [
        ("jwt", jwt(rng)),
        ("private_key", private_key(rng)),
        ("email", filled("ann.{8l}@example.com", rng)),
        ("phone", filled("+44 20 7{3d} {4d}", rng)),
        ("card_number", card("4", 16, rng)),
        ("iban", iban(rng)),
        ("us_ssn", filled("2{2d}-4{1d}-7{3d}", rng)),
    ]
    secrets = [Planted(kind, value, value) for kind, value in bare]
    for kind, forms in _SETTINGS.items():
        for form in forms:
            value = filled("p4{12a}7w" if kind == "password" else "{30a}4k7{7a}", rng)
            secrets.append(Planted(kind, value, form % value))
    return secrets


def one(kind: str, seed=None) -> Planted:
    return next(each for each in planted(seed) if each.kind == kind)


def as_text(secrets) -> str:
    return "".join(f"{each.text}\n" for each in secrets)


def leaks(secrets, stored) -> list[str]:
    """The kinds of those of which a line is in `stored`: text, bytes, or anything with a repr."""
    text = stored.decode(errors="replace") if isinstance(stored, bytes) else str(stored)
    return [
        each.kind
        for each in secrets
        if any(line in text for line in each.value.splitlines() if not line.startswith("-----"))
    ]


def filled(form: str, rng=random) -> str:
    parts = []
    for literal, field, _, _ in string.Formatter().parse(form):
        parts.append(literal)
        if field == "uuid":
            parts.append(str(uuid.UUID(int=rng.getrandbits(128), version=4)))
        elif field:
            parts += rng.choices(_ALPHABETS[field[-1]], k=int(field[:-1]))
    return "".join(parts)


def jwt(rng=random) -> str:
    head, claims = {"alg": "HS256", "typ": "JWT"}, {"sub": filled("{12d}", rng)}
    parts = (json.dumps(head).encode(), json.dumps(claims).encode(), rng.randbytes(32))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def private_key(rng=random, label="RSA") -> str:
    lines = textwrap.wrap(base64.b64encode(rng.randbytes(310)).decode(), 64)
    name = f"{label} PRIVATE KEY".strip()
    return "\n".join([f"-----BEGIN {name}-----", *lines, f"-----END {name}-----"])


def card(prefix: str, length: int, rng=random) -> str:
    """Any number that passes Luhn's check."""
    body = prefix + filled(f"{{{length - len(prefix) - 1}d}}", rng)
    weighted = (int(digit) * (2 - place % 2) for place, digit in enumerate(reversed(body)))
    return body + str(-sum(each // 10 + each % 10 for each in weighted) % 10)


def iban(rng=random) -> str:
    account = filled("{18d}", rng)
    return f"DE{98 - int(f'{account}131400') % 97:02}{account}"
