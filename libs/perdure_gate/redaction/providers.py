"""Keys and tokens that say by their own shape who issued them."""

import functools
from collections.abc import Iterator

from perdure_gate.redaction.finders import Finder, near
from perdure_gate.redaction.finds import Find

_A = "[0-9A-Za-z]"
_U = "[0-9A-Za-z_-]"
_B = "[0-9A-Za-z+/]"
_X = "[0-9a-f]"
_UUID = f"{_X}{{8}}(?:-{_X}{{4}}){{3}}-{_X}{{12}}"
_CUE = "[+-~]{10}"
"""At least this much follows every prefix."""

# The kind, the prefix and the rest. Lengths are open-ended where they can be, since issuers
# lengthen their tokens. A prefix that could end a word, or occur in base64, begins with \b.
SHAPES: tuple[tuple[str, str, str], ...] = (
    # Clouds and infrastructure
    ("aws_access_key", r"\b(?:AKIA|ASIA|ABIA|ACCA)", r"[0-9A-Z]{16}\b"),
    ("aws_bedrock_key", r"\bABSK|bedrock-api-key-", f"{_B}{{100,}}=*"),
    ("google_api_key", r"\bAIza", f"{_U}{{35,}}"),
    ("google_oauth_token", r"\bya29\.(?:[a-z]\.)?|\b1//0", f"{_U}{{30,}}"),
    ("google_client_secret", "GOCSPX-", f"{_U}{{24,}}"),
    ("azure_client_secret", r"\b[\w~.]{3}[78]Q~", r"[\w~.-]{31,34}"),
    ("alibaba_access_key", r"\bLTAI", rf"{_A}{{12,20}}\b"),
    ("digitalocean_token", "do[opr]_v1_", f"{_X}{{64}}"),
    ("cloudflare_token", r"\bv1\.0-", f"{_X}{{24}}-{_X}{{146}}"),
    ("heroku_token", "HRKU-", f"{_U}{{36,}}"),
    ("fly_token", r"\bfo1_|\bfm[12][ar]?_", "[0-9A-Za-z+/_-]{43,}=*"),
    ("netlify_token", r"\bnf[pcoub]_", f"{_A}{{36,}}"),
    ("vault_token", r"\bhv[sbr]\.", f"{_U}{{24,}}"),
    ("pulumi_token", r"\bpul-", f"{_X}{{40}}"),
    ("doppler_token", r"\bdp\.(?:pt|st|sa|ct|scim|audit)\.", rf"(?:{_U}{{2,35}}\.)?{_A}{{40,}}"),
    ("tailscale_key", "tskey-", f"[a-z]+-{_A}{{6,}}-{_A}{{20,}}"),
    ("openshift_token", "sha256~", f"{_U}{{43}}"),
    ("databricks_token", r"\bdapi", rf"{_X}{{32}}(?:-\d)?"),
    ("planetscale_token", "pscale_(?:tkn|pw|oauth)_", f"{_U}{{32,}}"),
    ("supabase_key", r"\bsbp_|sb_secret_", f"{_U}{{30,}}"),
    ("onepassword_token", "ops_eyJ", "[0-9A-Za-z+/_-]{100,}=*"),
    ("private_key", "AGE-SECRET-KEY-1", "[0-9A-Z]{58}"),
    # Code hosts and registries
    ("github_token", "gh[pousr]_", f"{_A}{{36,}}"),
    ("github_token", "github_pat_", r"\w{60,}"),
    (
        "gitlab_token",
        "gl(?:pat|dt|rt|ptt|cbt|ft|ffct|imt|oas|soat|agent)-|GR1348941",
        rf"{_U}{{20,}}(?:(?:\.[0-9a-z]{{2}})?\.[0-9a-z]{{9}}\b)?",
    ),
    ("atlassian_token", r"\bAT[AC]TT3|\bATBB", "[0-9A-Za-z_=-]{28,}"),
    ("npm_token", "npm_", f"{_A}{{36,}}"),
    ("pypi_token", "pypi-Ag", f"{_U}{{50,}}"),
    ("rubygems_token", "rubygems_", f"{_X}{{48}}"),
    ("nuget_key", r"\boy2", r"[0-9a-z]{43}\b"),
    ("docker_token", "dckr_[po]at_", f"{_U}{{27,}}"),
    ("artifactory_token", r"\bAKCp|\bcmVmdGtu", f"{_A}{{56,}}"),
    ("circleci_token", "CCIP(?:AT|RJ)_", f"{_A}{{20,}}_{_X}{{40}}"),
    ("buildkite_token", r"\bbk(?:ua|ct|aa)_", f"{_A}{{40,}}"),
    ("sourcegraph_token", r"\bsgp_", f"(?:{_A}{{5,16}}_)?{_X}{{40}}"),
    ("sonar_token", r"\bsq[uap]_", f"{_X}{{40}}"),
    # Model providers
    ("anthropic_key", "sk-ant-", f"{_U}{{24,}}"),
    ("openai_key", "sk-(?:proj|svcacct|admin|None)-", f"{_U}{{24,}}"),
    ("openai_key", r"\bsk-", f"{_A}{{32,}}"),
    ("openrouter_key", "sk-or-v1-", f"{_X}{{64}}"),
    ("huggingface_token", r"\bhf_|api_org_", f"{_A}{{34,}}"),
    ("groq_key", r"\bgsk_", f"{_A}{{48,}}"),
    ("xai_key", r"\bxai-", f"{_A}{{60,}}"),
    ("perplexity_key", "pplx-", f"{_A}{{40,}}"),
    ("replicate_token", r"\br8_", f"{_A}{{37,}}"),
    ("nvidia_key", "nvapi-", f"{_U}{{60,}}"),
    ("pinecone_key", "pcsk_", r"\w{50,}"),
    ("langsmith_key", "lsv2_(?:pt|sk)_", f"{_X}{{32}}_{_X}{{10}}"),
    # Other services
    ("slack_token", r"(?:xoxe\.)?xox[abcdeoprs]-|xapp-", r"\d[0-9A-Za-z%+/-]{11,}"),
    ("slack_webhook", r"hooks\.slack\.com/", r"[a-z]+/T[0-9A-Za-z+/]{30,}"),
    ("discord_webhook", r"discord(?:app)?\.com/api/webhooks/", rf"\d+/{_U}{{60,}}"),
    ("discord_token", r"\b[MNO][DTjz][AEIMQUYcgk]", rf"{_A}{{21,23}}\.{_U}{{6}}\.{_U}{{27,}}"),
    ("teams_webhook", r"webhook\.office\.com/webhookb2/", "[0-9A-Za-z@/_-]{100,}"),
    ("telegram_token", r"\d{8,10}:AA", f"{_U}{{32,}}"),
    ("stripe_key", r"\b[sr]k_(?:live|test|prod)_|whsec_", f"{_A}{{16,}}"),
    ("square_token", "sq0(?:atp|csp)-", f"{_U}{{22,}}"),
    ("square_token", r"\bEAAA[a-zE]", rf"{_U}{{59}}\b"),
    ("braintree_token", r"access_token\$production\$", rf"[0-9a-z]{{16}}\${_X}{{32}}"),
    ("plaid_token", "access-(?:sandbox|development|production)-", _UUID),
    ("shopify_token", "shp(?:at|ca|pa|ss)_", "[0-9A-Fa-f]{32,}"),
    ("twilio_key", r"\bSK", rf"{_X}{{32}}\b"),
    ("sendgrid_key", r"\bSG\.", rf"{_U}{{20,24}}\.{_U}{{39,}}"),
    ("mailgun_key", r"\bkey-", rf"{_X}{{32}}\b"),
    ("brevo_key", "x(?:key|smtp)sib-", f"{_X}{{64}}-{_A}{{16}}"),
    ("notion_token", r"\bntn_|\bsecret_", f"{_A}{{43,}}"),
    ("linear_key", "lin_(?:api|oauth)_", f"{_A}{{40,}}"),
    ("airtable_token", r"\bpat", rf"{_A}{{14}}\.{_X}{{64}}"),
    ("figma_token", r"\bfigd_", f"{_U}{{38,}}"),
    ("hubspot_token", r"\bpat-(?:na|eu)\d-", _UUID),
    ("dropbox_token", r"\bsl\.(?:u\.)?", f"{_U}{{130,}}"),
    ("facebook_token", r"\bEAA[A-Z]", f"{_A}{{100,}}"),
    ("postman_key", "PMAK-", f"{_X}{{24}}-{_X}{{34}}"),
    ("sentry_token", "sntry[su]_", "[0-9A-Za-z+/=_]{60,}"),
    ("grafana_token", r"\bglc_|glsa_", "[0-9A-Za-z+/_]{32,}=*"),
    ("newrelic_key", "NR(?:AK|II|AA)-", f"{_U}{{27,}}"),
    ("dynatrace_token", r"dt0[cs]\d\d\.", rf"{_A}{{8,24}}\.{_A}{{64}}"),
    ("perdure_token", r"\bperdure\.", rf"[a-z0-9_-]{{1,63}}\.{_U}{{43}}"),
    ("jwt", r"\beyJ|\beyAi|\bewog", rf"{_U}{{10,}}=*\.{_U}*=*\.{_U}*(?:\.{_U}{{8,}}\.{_U}+)?"),
)
# The kind, the whole pattern and its cue, where a prefix says too little.
_BY_OTHER_CUE = (
    ("terraform_token", rf"{_A}{{14}}\.atlasv1\.{_U}{{60,}}", r"\.atlasv1\."),
    ("mailchimp_key", rf"\b{_X}{{32}}-us\d\d?\b", rf"{_X}{{4}}-us\d"),
)
_CUES = {
    "perdure_token": r"perdure\.[+-~]{45}",
    "airtable_token": rf"\bpat{_A}{{14}}\.",
    "dropbox_token": r"\bsl\.[+-~]{30}",
}


def finders() -> Iterator[Finder]:
    for kind, prefix, rest in SHAPES:
        cue = _CUES.get(kind, f"(?:{prefix}){_CUE}")
        yield Finder(f"(?:{prefix}){rest}", functools.partial(_read, kind), cue=cue)
    for kind, pattern, cue in _BY_OTHER_CUE:
        yield Finder(pattern, functools.partial(_read, kind), cue=cue)


def _read(kind: str, data: bytes, start: int, end: int) -> Iterator[Find]:
    is_blank = near(r"[xX]{16}\Z|0{16}\Z").search(data, max(start, end - 16), end)
    is_in_base64 = near(r"[0-9A-Za-z+/]{40}[+/]").fullmatch(data, max(0, start - 41), start)
    if not (is_blank or (is_in_base64 and near(r"[+/=]").match(data, end))):
        yield Find(start, end, kind)
