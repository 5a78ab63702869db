"""The one rule for what is a secret."""

import pytest

from jupyter_expman.model import secrets
from jupyter_expman.model.source_secrets import written_in


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("DATABASE_URL", "postgres://me:pw@db.invalid/x", True),
        ("REDIS_URL", "redis://:p@ss@db.invalid", True),
        ("DSN", "host=db user=me password=pw", True),
        ("ENDPOINT", "https://x.invalid/d?n=1&api_key=abc", True),
        ("ALERTS", "https://hooks.example.invalid/services/T0/B0/XXXX", True),
        ("JAVA_OPTS", "-Xmx1g --password hunter2", True),
        ("WANDB_API_KEY", "local", True),
        ("MYSQL_PWD", "pw", True),
        ("DB_PASS", "pw", True),
        ("COMET_KEY", "aB3dE6gH9j", True),
        ("DATABASE_URL", "postgres://me@db.invalid:5432/x", False),
        ("LABEL_KEY", "fine", False),
        ("LABEL_KEY", "fine_labels", False),
        ("SORT_KEY", "Validation-Loss", False),
        ("CACHE_KEY", "resnet50_v2", False),
        ("PAD_TOKEN", "<|endoftext|>", False),
        ("HF_TOKEN_PATH", "/home/ada/token", False),
        ("TOKENIZERS_PARALLELISM", "false", False),
        ("PYTORCH_CUDA_ALLOC_CONF", "max_split_size_mb:128", False),
        ("PWD", "/home/ada/project", False),
        ("DATA", "/data/hf_datasets_cache_of_the_lab", False),
    ],
)
def test_a_secret_variable_is_told_from_a_setting(name, value, expected):
    assert secrets.is_secret_variable(name, value) is expected


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("db", {"user": "me", "password": "pw"}, True),
        ("secret_dim", 64, False),
        *(("BLANK_TOKEN", value, False) for value in ("<blank>", "[X]", "\n", 50256)),
        ("forward_pass", "twice", False),
        ("password_file", "login.txt", False),
        ("prompt", "Basic characterizations of the bearer instrument", False),
    ],
)
def test_a_value_may_hold_a_secret(name, value, expected):
    assert secrets.is_secret(name, value) is expected


def shown(source):
    lines = written_in(source).lines
    return "\n".join(lines.get(line.strip(), [line])[0] for line in source.split("\n"))


@pytest.mark.parametrize(
    "source",
    [
        'os.environ.get("DB_PASSWORD", "Zq5")',
        'key = os.getenv("API_KEY", default="Zq5")',
        'os.environ["HF_TOKEN"] = "Zq5"',
        'secret: str | None = "Zq5"',
        'password = given or "Zq5"',
        'password = "Zq5" if é else None',
        'user, password = "me", "Zq5"',
        'self.api_key = SecretStr(b"Zq5")',
        'dsn = "host=db user=me password=Zq5"',
        'dsn = f"host={host} password=Zq5 port={port}"',
        'dsn = "Server=db;Uid=me;Pwd=Zq5;"',
        'url = "https://x.invalid/d?api_key=Zq5&n=1"',
        'headers = {"Authorization": "Basic Zq5"}',
        'headers["Authorization"] = "Basic " + "Zq5"',
        'get(url, auth=("me", "Zq5"))',
        'HTTPBasicAuth("me", "Zq5")',
        'wandb.login(key="Zq5")',
        'parser.add_argument("-p", "--password", type=str, default="Zq5")',
        'run(["mysql", "--password", "Zq5"])',
        'def connect(host, *, password="Zq5"): pass',
        'token = (\n    "Zq5"\n    "Zq5-more"\n)',
        'private_key = """\nZq5\nZq5 again"""',
        '%matplotlib inline\npassword = None or "Zq5"',
        '    def method(self):\r\n        password: Text = "Zq5"\r\n',
    ],
)
def test_a_secret_is_found_in_each_form_of_source(source):
    assert "Zq5" not in shown(source)
    assert secrets.MASK in shown(source)


@pytest.mark.parametrize(
    "source",
    [
        'password = os.environ["DB_PASSWORD"]',
        'password = os.getenv("DB_PASSWORD")',
        'password = getpass("Your password: ")',
        'token = open("token.txt").read()',
        "login(user=user, password=password, token=args.token)",
        'url = f"postgres://{user}:{password}@db/x?token={token}"',
        'if token == "the": pass',
        'tokenizer.pad_token = "<pad>"; sorted(rows, key="name")',
        "this is not Python",
    ],
)
def test_other_source_is_shown_as_it_is(source):
    assert shown(source) == source
    assert not any(secrets.found_in(source, may_be_code=True))


def test_a_known_value_is_taken_out_however_it_is_spelled():
    value = "it's a\\  pass/é"
    for text in (value, repr([value]), secrets.quote(value, safe="")):
        assert "pass" not in secrets.redacted(f"refused {text}", [value])
