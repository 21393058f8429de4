"""What counts as a secret, and what does not. The tokens are made up here, so that no scanner finds one."""

import base64
import random
import string
import uuid
from pathlib import Path

import pytest

from betools.journal.secrets import FILES, MASK, is_secret, mask

LETTERS = string.ascii_letters + string.digits


def noise(size, letters=LETTERS, seed=0):
    return "".join(random.Random(seed).choices(letters, k=size))


@pytest.mark.parametrize(
    "path",
    """.env app/.env.local .ENV prod.env certs/site.pem id_ed25519 keys/id_rsa_work .aws/credentials home/.kube/config
    .ssh/deploy a/.ssh/b/c infra/terraform.tfstate.backup config/master.key service-account-ci.json .npmrc""".split(),
)
def test_secret_files_are_known_at_any_depth(path):
    assert is_secret(path)


@pytest.mark.parametrize(
    "path",
    """.env.example .env.local.sample id_rsa.pub .ssh/id_ed25519.pub env.py src/secrets.py .env/bin/python key.ts
    credentials/store.py docs/credentials.md kube/config config environment.yml monkey""".split(),
)
def test_samples_public_keys_and_source_are_not_secret(path):
    assert not is_secret(path)


def test_the_setting_adds_patterns_without_exceptions():
    assert is_secret("private/notes/a.txt", ["private/"])
    assert is_secret(".env.example", [".env*"])
    assert not is_secret("public/a.txt", ["private/"])


def test_the_docs_list_every_pattern():
    page = (Path(__file__).parents[2] / "docs/concepts/secrets.md").read_text(encoding="utf-8")
    assert [pattern for pattern in FILES if f"`{pattern}`" not in page] == []


SECRETS = [
    *(("use {} for it", prefix + noise(20)) for prefix in "ghp_ github_pat_ glpat- sk- sk_live_ AIza npm_ hf_".split()),
    ("{}", "sk-" + "ant-api03-" + noise(40)),
    ("{}", "xoxb-" + "1234567890-1234567890-abcdef"),
    ("id {}.", "AKIA" + noise(16, string.ascii_uppercase)),
    ("jwt {} expired", ".".join(["eyJ" + "hbGciOiJub25lIn0", "eyJ" + "zdWIiOiJhIn0", "c2ln"])),
    ("echo '{}' > k", "-----BEGIN RSA PRIVATE" + " KEY-----\nabc\ndef\n-----END RSA PRIVATE KEY-----"),
    ("cut short: {}", "-----BEGIN OPENSSH PRIVATE" + " KEY-----\nabc\n"),
    ("KEY={} make", "plum-42"),
    ("export DB_PASSWORD={}; make", "plum"),
    ('STRIPE_SECRET_KEY="{}" npm start', "two words"),
    ("docker run --env=API_KEY={} app", "plum"),
    ("PGPASSWORD='{}' psql", "it;s"),
    ("login --password {} --verbose", "plum"),
    ("login --github-token={}", "plum"),
    ("tool --api-key '{}'", "a b"),
    ('curl -d \'{{"password": "{}", "user": "a"}}\'', "plum"),
    ('curl -d "{{\\"token\\":\\"{}\\"}}"', "plum"),
    ("db:\n  password: {}\n  host: x", "plumtree"),
    ("apiKey = '{}'", "plum"),
    ("the password is {} for now", "plum42"),
    ("curl -H 'Authorization: Bearer {}' localhost", "plum"),
    ('curl -H "authorization: Basic {}"', "YTpi"),
    ("send Bearer {} along", "abc123def"),
    ("curl -H 'X-Api-Key: {}' localhost", "plum42"),
    ("curl -H 'Cookie: {}' localhost", "sid=1; other=2"),
    ("git clone https://me:{}@example.com/a.git", "p@ss"),
    ("redis://:{}@localhost:6379", "plum"),
    ("curl 'localhost/a?access_token={}&page=2'", "plum"),
    ("curl -s -u me:{} localhost", "plum"),
    ("mysql -u root -p{} db", "plum"),
    ("docker login -u me -p {}", "plum"),
    ("https://hooks.slack.com/services/{}", "T0/B0/abc"),
    ("try {} instead", noise(40)),
    ("try {} instead", noise(32, string.ascii_lowercase + string.digits)),
    ("https://example.com/hooks/{}/run", noise(32)),
]


@pytest.mark.parametrize(("around", "secret"), SECRETS, ids=range(len(SECRETS)))
def test_a_secret_is_masked_and_the_words_around_it_stay(around, secret):
    masked = mask(around.format(secret))
    assert masked == around.format(MASK)
    assert mask(masked) == masked


ORDINARY = f"""
    git checkout {noise(40, "0123456789abcdef")}
    docker pull app@sha256:{noise(64, "0123456789abcdef")}
    "integrity": "sha512-{base64.b64encode(random.Random(0).randbytes(64)).decode()}"
    rm /tmp/{uuid.UUID(int=random.Random(0).getrandbits(128))}/out-{str(uuid.UUID(int=1 << 100)).upper()}.json
    cat src/main/java/com/example/AbstractSingletonProxyFactoryBeanTest.java
    ls /var/folders/zz/zyxvpxvq6csfxvn_n0000000000000/T/pytest-of-me/pytest-12/test_a0
    ls /nix/store/{noise(32, string.ascii_lowercase + string.digits)}-python3-3.11.9/bin
    pip install numpy-2.1.0-cp311-cp311-manylinux_2_17_x86_64.manylinux2014_x86_64.whl
    pytest tests/test_auth.py::test_the_token_is_refreshed_after_401_and_403 -k 'not password'
    go test -run TestParseHTTP2FrameWithUTF8AndIPv6Addr ./...
    git switch -c sk-fix-the-login-page-2 && npm_config_registry=local npm ci
    sort --key=2 -u a.txt | mkdir -p out && docker run -p 8080:80 -u 1000:1000 app
    mysql -u root -p database
    export GITHUB_TOKEN=$TOKEN API_KEY="${{KEY}}" PASSWORD=$(pass show db) SECRET=<yours>
    curl -H "Authorization: Bearer $TOKEN" https://example.com:8443/a@b
    login --password-stdin --token-file t.txt --no-password me --max-tokens 100
    SSH_KEY=~/.ssh/deploy MONKEY=banana USE_AUTH=true max_tokens=5 run
    git clone git@example.com:me/a.git ssh://git@example.com:22/a.git
    Column(primary_key=True), sorted(items, key=len), token = get_token()
    Fix the token: it expires too soon, and the password is incorrect
    Add a --password flag and use bearer authentication
    def login(token: str, password: Optional[str] = None):
    {"=" * 60} {"a" * 60} 2026-05-01T14-30-00_backup_v2_final_X11
"""


@pytest.mark.parametrize("text", [line.strip() for line in ORDINARY.strip().split("\n")], ids=lambda text: text[:24])
def test_ordinary_commands_and_prompts_are_left_alone(text):
    assert mask(text) == text


@pytest.mark.parametrize("letters", [LETTERS, LETTERS + "+/", LETTERS + "-_"])
def test_nearly_every_random_key_is_masked_without_any_context(letters):
    keys = [noise(40, letters, seed) for seed in range(500)]
    assert sum(mask(key) == MASK for key in keys) >= 495
