"""What is replaced, and what is left alone."""

import base64
import json
import random

import pytest

from perdure_gate.redaction import PLACEHOLDER, Redactor, personal, providers
from tests.support.planted import card, filled, iban, one, planted, private_key

redactor = Redactor("k" * 32)
rng = random.Random(1)


def marked(text):
    """With each placeholder shortened to its kind."""
    return PLACEHOLDER.sub(r"<\1>", redactor.text(text).value)


@pytest.mark.parametrize("seed", range(3))
def test_each_planted_secret_and_nothing_around_it_is_replaced(seed):
    for kind, value, text in planted(seed):
        expected = text.replace(value, f"<{kind}>")
        assert marked(text) == expected
        assert marked(f"before\n{text}\nafter") == f"before\n{expected}\nafter"
        assert marked(json.dumps({"a": f"x\n{text}\n"})) == json.dumps({"a": f"x\n{expected}\n"})
        assert redactor.text(text).findings == (kind,)


def test_a_secret_of_every_kind_is_planted():
    kinds = {kind for kind, _, _ in providers.SHAPES} | set(personal.KINDS)
    assert kinds <= {each.kind for each in planted()}


# ¤ is where the value goes.
PASSWORDS = [
    "PASSWORD=¤",
    "export PGPASSWORD='¤'",
    'DB_PASS="¤" ./run',
    "MYSQL_PWD=¤ mysql",
    "docker run -e POSTGRES_PASSWORD=¤ postgres",
    "db:\n  password: ¤\n  port: 5432",
    "db:\r\n  password: ¤ # rotate\r\n",
    "password = ¤",
    "spring.datasource.password=¤",
    "password: |\n  ¤\nuser: ann",
    "- name: DB_PASSWORD\n  value: ¤\n",
    '{"name": "DB_PASSWORD", "value": "¤"}',
    '{"adminPassword":"¤","user":"ann"}',
    '{"password": ["¤"]}',
    "{'password': '¤'}",
    'connect(user="ann", password="¤")',
    'password: str = "¤"',
    'config["password"] = "¤"',
    ":password => '¤'",
    "<password>¤</password>",
    '<add key="Password" value="¤" />',
    "Server=db;User Id=ann;Password=¤;Encrypt=true",
    "https://example.com/login?user=ann&password=¤&next=home",
    "redis://:¤@cache:6379/0",
    "amqp://ann:¤@mq.example.com",
    "tool --password=¤ --verbose",
    "tool --db-password '¤'",
    '["tool", "--password", "¤"]',
    '["mysql","-p¤"]',
    "sshpass -p ¤ ssh host",
    "docker login -u ann -p ¤ example.com",
    "redis-cli -h cache -a ¤ ping",
    "curl --user 'ann:¤' https://example.com",
    "openssl rsa -passin pass:¤ -in a.pem",
    "CREATE USER ann WITH PASSWORD '¤';",
    "ALTER USER ann IDENTIFIED BY '¤';",
    "machine example.com login ann password ¤",
    "DB_PASSWORD= ¤\n",
    "DBPASS=¤",
    "ENV DB_PASSWORD ¤",
    "setx DB_PASSWORD ¤",
    "requirepass ¤\n",
    "POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-¤}",
    "password: &shared ¤\n",
    "db:\n  password:\n    ¤\n  user: ann",
    "passwords:\n  - ¤\n  - '¤'\n",
    '{\n  "password":\n    "¤",\n  "user": "ann"\n}',
    "password: >- # rotate\n  ¤\n",
    "\ufeffpassword: |\r\n  ¤\r\n",
    "**Password:** `¤`",
    "define('DB_PASSWORD', '¤');",
    'os.getenv("DB_PASSWORD", "¤")',
    'source.setPassword("¤");',
    'get(url, auth=("ann", "¤"))',
    'var password string = "¤"',
    '#define WIFI_PASSWORD "¤"',
    "<Password><![CDATA[¤]]></Password>",
    '<wsse:Password Type="text">¤</wsse:Password>',
    '<property name="db.password">¤</property>',
    "ann:¤@tcp(db:3306)/shop",
    "jdbc:oracle:thin:ann/¤@db:1521/shop",
    "mysql.exe -h db \\\n  -u root \\\n  -p¤ shop",
    "curl -X POST \\\r\n  -u ann:¤ \\\r\n  https://example.com",
    'curl "https://example.com/?a=1&b=2" -su "$USER:¤"',
    "curl -H 'Accept: " + "text/html;" * 50 + "' -u ann:¤",
    "keytool -list -storepass '¤' -keypass '¤'",
    "tool --password \\\n  ¤",
    "echo '¤' | docker login -u ann --password-stdin",
    'echo "ann:¤" | chpasswd',
    "htpasswd -cb users ann ¤",
    "smbclient -U ann%¤ //files/share",
    "gh secret set DEPLOY --body '¤'",
    'ConvertTo-SecureString "¤" -AsPlainText',
    "alter role ann password '¤';",
    "CREATE LOGIN ann WITH PASSWORD = N'¤';",
]


@pytest.mark.parametrize("value", ["hunter2", "swordfish", "Tr0ub4dor&3", "p@ss.w0rd!", "Gehe1mß"])
def test_a_password_is_found_wherever_programs_write_one(value):
    texts, expected = ([form.replace("¤", v) for form in PASSWORDS] for v in (value, "<password>"))
    assert [marked(text) for text in texts] == expected
    in_json = [json.loads(marked(json.dumps([f"\n{text}"])))[0] for text in texts]
    assert in_json == [f"\n{text}" for text in expected]


@pytest.mark.parametrize(
    ("form", "value", "kind"),
    [
        ("password: ¤\n", "correct horse battery staple", "password"),
        ('password = "¤"', "correct horse battery", "password"),
        ("PASSWORD=¤\n", r"a\new#1;x", "password"),
        ("PASSWORD=¤\n", "my-secret-password", "password"),
        ("PASSWORD=¤\n", "=f[d;R=8(j},", "password"),
        ("db:\n  password: ¤\n", "my_secret_password", "password"),
        ("db:\n  password: ¤\n", "tPAzOLGhZB", "password"),
        ('{"password": "¤"}', "my secret password", "password"),
        ("PASSWORD=¤\n", "$2b$12$" + filled("{53a}", rng), "password"),
        ("PASSWORD=¤\n", "a1" * 3000, "password"),
        ("password='¤'", 'a"b1', "password"),
        ("postgres://ann:¤@db/shop", "ab/cd+1", "password"),
        ("postgres://ann:¤@db/shop", "#ab?1", "password"),
        ("[db]\npassword = ¤\n", "a1;b=2)", "password"),
        ("\ufeffPASSWORD=¤\r\n", "a1&b=2)", "password"),
        ("API_KEY_BILLING=¤", filled("{32x}", rng), "secret"),
        ("curl -u ¤: https://example.com", filled("{32x}", rng), "secret"),
        ("curl -b 'theme=dark; session=¤' https://example.com", "a1b2c3", "secret"),
        ('{"name": "Authorization", "value": "Basic ¤"}', "YW5uOnB3MQ==", "secret"),
        ("'Authorization' => 'Basic ¤'", "YW5uOnB3MQ==", "secret"),
        ("The password is ¤.", "hunter2", "password"),
        ("Authorization: Basic ¤", base64.b64encode(b"ann:pw1").decode(), "secret"),
        ('curl -H "Authorization: token ¤"', filled("{40x}", rng), "secret"),
        ('[["x-api-key", "¤"]]', filled("{32x}", rng), "secret"),
        ("aws configure set aws_secret_access_key ¤", filled("{19a}/{20a}", rng), "secret"),
        ('{"client_secret": "¤"}', "supersecret", "secret"),
        ("HEROKU_API_KEY=¤", filled("{uuid}", rng), "secret"),
        ("DATADOG_KEY=¤", filled("{32x}", rng), "secret"),
        ("token: ¤", filled("{40x}", rng), "secret"),
        ("AccountName=a;AccountKey=¤;EndpointSuffix=b", filled("{86a}==", rng), "secret"),
        ("https://¤@example.com/repo.git", filled("{40x}", rng), "secret"),
        ("//example.com/:_authToken=¤", filled("{uuid}", rng), "secret"),
        ("GITHUB_TOKEN=¤", one("github_token", 1).value, "github_token"),
        ("\x1b[32m¤\x1b[0m", one("github_token", 1).value, "github_token"),
        ("¤\nthe output was cut", private_key(rng)[:160], "private_key"),
        ("key: ¤", private_key(rng, "OPENSSH").replace("\n", "\n  "), "private_key"),
        ("tls.key: ¤", base64.b64encode(private_key(rng, "").encode()).decode(), "private_key"),
        ("Private-Lines: 2\n¤\nPrivate-MAC: 0", filled("{64a}\n{20a}", rng), "private_key"),
        ("Write to <¤>.", "o'neil+news@mail.example.co.uk", "email"),
        ("f('¤')", "zoë@example.de", "email"),
        ("/find?who=¤&x=1", "ann%40example.com", "email"),
        ("请写信给¤谢谢", "ann@example.com", "email"),
        ("Call ¤, please", "(415) 555-2671", "phone"),
        ("on ¤.", "415.555.2671", "phone"),
        ("on ¤ or", "+1-415-555-2671", "phone"),
        ("on ¤", "+4915112345678", "phone"),
        ("on ¤", "+49 (0)30 901820", "phone"),
        ("on ¤", "+1-415-555-2671x12", "phone"),
        ("on ¤", "(415)555-2671x12", "phone"),
        ("card number: ¤", card("50", 12, rng), "card_number"),
        ("on ¤", "020 7946 0958", "phone"),
        ("Tel: ¤", "06 12 34 56 78", "phone"),
        ("SSN: ¤", filled("2{2d}4{1d}7{3d}", rng), "us_ssn"),
        ("7,¤,12/29", card("37", 15, rng), "card_number"),
        (
            "in 2024 ¤ 123",
            " ".join(map("".join, zip(*[iter(card("51", 16))] * 4, strict=True))),
            "card_number",
        ),
        (
            "to ¤ EUR 5",
            " ".join(iban(random.Random(2))[at : at + 4] for at in range(0, 22, 4)),
            "iban",
        ),
    ],
    ids=lambda each: each[:20] if "¤" in each else "",
)
def test_a_value_is_replaced_whole(form, value, kind):
    assert marked(form.replace("¤", value)) == form.replace("¤", f"<{kind}>")


ORDINARY = r"""
commit {40x} (HEAD -> main)
id: {uuid}
"integrity": "sha512-{86a}==",
checksum = "{64x}"
golang.org/x/oauth2 v0.21.0 h1:{43a}=
--hash=sha256:{64x}
image: postgres@sha256:{64x}
react@18.3.1 and @types/node@20.1.0-beta.rc and logo@2x.png and getty@tty1.service
1.2.3+20240101123456 and 10.200.100.1000 and 2024-01-15T10:30:00+05:30
git clone git@example.com:team/repo.git ssh://deploy@example.com/repo
https://example.com:8443/users/@ann
"cache_key": "{40x}", "idempotency_key": "{uuid}", "key": "{uuid}"
"next_page_token": "{40a}", "public_key": "{44a}"
"max_tokens": 4096, "token": "identifier", "eos_token": "</s>"
PASSWORD=${{DB_PASSWORD}} TOKEN=$TOKEN API_KEY=$(cat key) SECRET=%SECRET%
password: ${{{{ secrets.PASSWORD }}}}
password: "{{{{ vault_password }}}}"
API_KEY=<your key here>
API_KEY=your-api-key
postgres://app:${{PASSWORD}}@db/shop and f"redis://:{{password}}@cache"
Authorization: Bearer $TOKEN
Authorization: Bearer perdure-secret~github~
Use Bearer authentication for this. Authorization: required
password = getpass.getpass("Password: ")
password = input("Password: ") or ""
password = os.environ["DB_PASSWORD"]
    password = request.form.get("password")
    self.password = password
connect(user=user, password=db_password, token=self._token)
def login(user: str, password: str, api_key: str | None = None):
    password: SecretStr
  password: string;
    password: The password to log in with.
if password == expected and token != other:
const token = await getToken(); api_key = settings.api_key
"password": "Password", "confirmPassword": "Enter your password again"
"password": "", "secret": null, "api_key": true
API_KEY_ENV = "OPENAI_API_KEY"; api_key = "OPENAI_API_KEY"
password = quote(settings.pop("password", ""))
    access_token: str = Field(repr=False, min_length=3)
    password: Optional[Union[str, bytes]] = None
    private_key: Ed25519PrivateKey,
        password=self._home.secrets().postgres_password,
const MESSAGE_DIGEST_KEY = '1.2.840.113549.1.9.4';
sorted(rows, key=itemgetter(1))
PWD=/home/ann/project
private_key: /etc/ssl/private/site.key
--password PASSWORD   Use --password to give it, or --password-stdin
mysql -u root -p shop; mkdir -p build; docker login --password-stdin
sh -c "mysql shop" && tar -pxf "a.tar"; echo "$PASSWORD" | sudo -S ls
PASSWORD_MIN_LENGTH=12 SECRET_ID={32x} TOKEN_URL=https://example.com/oauth2/v2/token
DB_PASSWORD=${{DB_PASSWORD:?missing}} API_KEY=${{API_KEY:-$OTHER_KEY}} DB_PASSWORD= make test
#define MAX_PASSWORD 128
Set requirepass in the file, or use ENV DB_PASSWORD instead of it.
columns = ("password", "created_at"); os.getenv("API_KEY", "")
    client_secret: SessionClientSecret
    api_key: _ApiKeyT | None,
pass: 120 fail: 0 bypass=enabled1
BEGIN, END = "-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----"
pip install sk-learn-extras-for-everyone task-management-system
x = +3.14159265358; y = +123456789; 000-12-3456; 978-3-16-148410-0
"""


@pytest.mark.parametrize("seed", range(2))
def test_ordinary_text_and_code_are_left_alone(seed):
    lines = filled(ORDINARY, random.Random(seed)).splitlines()
    assert [marked(line) for line in lines if marked(line) != line] == []
    assert marked("\n".join(lines)) == "\n".join(lines)
    assert redactor.value(lines) == (lines, ())


@pytest.mark.parametrize(
    "text",
    [
        "password:\n  type: string\n",
        "password:\n  valueFrom:\n    secretKeyRef:\n      name: db\n",
        "    password:\n        The one to log in with.\n",
        "if not password:\n    return\n",
        "mysql shop\nmkdir -pv build",
    ],
)
def test_the_line_after_a_name_or_a_command_is_not_taken_for_its_value(text):
    assert marked(text) == text
    assert redactor.value(text).findings == ()


def test_a_time_in_milliseconds_that_passes_luhn_is_kept():
    text = f'{{"at": {card("17", 13)}, "micros": {card("17", 16)}}}'
    assert marked(text) == text


def test_a_uuid_with_a_long_run_of_digits_is_kept_whole():
    digits = card("4", 16)
    for text in (
        f"{digits[:8]}-{digits[8:12]}-{digits[12:]}-8123-123456789012",
        f"12345678-{digits[:4]}-{digits[4:8]}-{digits[8:12]}-{digits[12:]}12345678",
    ):
        assert marked(text) == text


def test_a_key_binding_in_a_settings_file_is_kept():
    text = '{"key": "alt+shift+up", "command": "editor.action.copyLinesUpAction"}'
    assert marked(text) == text


@pytest.mark.parametrize("prefix", ["2221", "2500", "2720"])
def test_a_mastercard_number_that_begins_with_2_is_redacted(prefix):
    assert marked(card(prefix, 16)) == "<card_number>"


def test_numbers_that_fail_their_checks_are_kept():
    number, account = card("4", 16), iban()
    for valid in (number, account):
        wrong = valid[:-1] + str((int(valid[-1]) + 1) % 10)
        assert marked(wrong) == wrong
    assert marked(f"0.{number}") == f"0.{number}"
