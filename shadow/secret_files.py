"""Tells which files hold secrets, and so are never recorded or sent anywhere."""

import os
import re

# Raise it when a rule is added, so that a store looks again at the files that it records already.
RULES_VERSION = 2

_EXAMPLE_ENDINGS = tuple(b".example .sample .template .tmpl .tpl .dist .pub .schema".split())
_SOURCE_ENDINGS = tuple(b".py .js .mjs .cjs .ts .tsx .jsx .go .rs .rb .java .c .h .cpp .md .rst".split())
_ENDINGS = tuple(
    b""".env .pem .key .p8 .pk8 .pkcs8 .p12 .pkcs12 .pfx .jks .jceks .bks .keystore .ppk .keytab .kdbx .keychain
    .keychain-db .ovpn .tfstate .tfvars .tfvars.json .pkrvars.hcl .kubeconfig .publishsettings .secret .secrets
    .agekey""".split()
)
_BEGINNINGS = tuple(b".env. .env- .env_ .envrc. .dev.vars. id_rsa id_dsa id_ecdsa id_ed25519".split())
_NAMES = set(
    b""".envrc .flaskenv .dev.vars .netrc _netrc .npmrc .pypirc .pgpass .pg_service.conf .my.cnf .mylogin.cnf
    .git-credentials .htpasswd .dockercfg .dockerconfigjson .s3cfg .boto .passwd-s3fs rclone.conf .vault-token
    .vault_pass .vault_pass.txt .vault-password .terraformrc terraform.rc .databrickscfg .sentryclirc kubeconfig
    credentials .credentials credentials.db accesstokens.json msal_token_cache.json local.settings.json auth.toml
    key.properties keystore.properties token.pickle wallet.dat""".split()
)
_PLACES = tuple(
    b"""/.docker/config.json /.kube/config /.config/gh/hosts.yml /.composer/auth.json /.codex/auth.json
    /.m2/settings.xml /.m2/settings-security.xml /.gradle/gradle.properties /.bundle/config /sops/age/keys.txt
    /.aws/config /.gemini/oauth_creds.json""".split()
)
_FOLDERS = tuple(b"/.ssh/ /.gnupg/ /.aws/sso/ /.aws/cli/ /.config/gcloud/ /.secrets/".split())
# Such a name is a secret's only in a format for data: secrets.toml, but not secrets.py.
_DATA_ENDINGS = tuple(b".json .yaml .yml .toml .ini .cfg .conf .properties .txt .csv".split())
_DATA_NAMES = (
    rb"(?:^|[._-])(?:secrets?|credentials|kubeconfig|accesskeys)\.|^client_secrets?_|firebase-adminsdk"
    rb"|service[_-]?account(?:[_-]?key)?\.json$"
)

# For each kind of content: words that are quick to look for, and what must then match. A quoted header is no key.
_BETWEEN_LINES = rb"""(?:\\{1,2}[rn]|[\s"',]|(?<=["'\s])\+(?=\s))"""
_CONTENTS = (
    (
        b"PRIVATE KEY",
        rb"-{4,5} ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
        rb"(?:%b{1,80}+[\w-]{1,20}: [^\n\\]{0,200}+){0,5}%b{0,200}+[A-Za-z0-9+/]{60}"
        % (_BETWEEN_LINES, _BETWEEN_LINES),
    ),
    (b"PRIVATE KEY", rb"\A\s*+-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY-----\r?\n"),
    (b"PuTTY-User-Key-File-", rb"\APuTTY-User-Key-File-\d"),
    (b"AGE-SECRET-KEY-1", rb"AGE-SECRET-KEY-1[0-9A-Z]{58}"),
    (b"client-key-data", rb"""client-key-data"?: *"?[A-Za-z0-9+/]{60}"""),
    (b"aws_secret_access_key", rb"(?m)^aws_secret_access_key *= *[A-Za-z0-9+/]{40}\r?$"),
    (b"\x02\x01\x00", rb"(?s)\A\x30\x82..\x02\x01\x00(?:\x30\x0d\x06\x09\x2a\x86\x48|\x02[\x81\x82])"),  # RSA, as DER.
)
# JSON documents, by the keys that they have together.
_DOCUMENTS = (
    (b'"service_account"', b'"private_key"'),
    (b'"refresh_token"', b'"client_secret"', b'"client_id"'),
    (b'"terraform_version"', b'"lineage"'),
    (b'"auths"', b'"auth"'),
    (b'"kty"', b'"d"'),
)
# How far into a file to look for JSON's opening brace, for its word on what it is, and for those keys.
_OPENING_BYTES = 100
_HEADER_BYTES = 1000
_DOCUMENT_BYTES = 10_000


def is_secret_file(path: bytes) -> bool:
    """By its name and place alone."""
    path = b"/" + path.lower()
    name = path.rpartition(b"/")[2]
    stem = name.rpartition(b".")[0] if name.endswith(_DATA_ENDINGS) else name
    if stem.endswith(_EXAMPLE_ENDINGS) or (name.endswith(_SOURCE_ENDINGS) and not name.startswith(b".env.")):
        return False
    if name in _NAMES or name.endswith(_ENDINGS) or name.startswith(_BEGINNINGS) or b".tfstate." in name:
        return True
    if path.endswith(_PLACES) or any(folder in path for folder in _FOLDERS):
        return True
    return name.endswith(_DATA_ENDINGS) and b"/templates/" not in path and bool(re.search(_DATA_NAMES, name))


def is_secret_content(content: bytes) -> bool:
    """Whether it holds a private key, or is a credentials file under any name."""
    if any(word in content and re.search(pattern, content) for word, pattern in _CONTENTS):
        return True
    return _is_credentials_document(content)


def _is_credentials_document(content: bytes) -> bool:
    if not content[:_OPENING_BYTES].lstrip().startswith(b"{"):
        return False
    # A schema or an API's description names the same keys, and is far longer or says what it is.
    if b'"$schema"' in content or b'"openapi"' in content[:_HEADER_BYTES]:
        return False
    start = content[:_DOCUMENT_BYTES]
    return any(all(key in start for key in keys) for keys in _DOCUMENTS)


def holds_a_secret(file: bytes) -> bool:
    # It may have become a FIFO since the caller looked.
    with open(os.open(file, os.O_RDONLY | os.O_NONBLOCK), "rb") as opened:
        content = opened.read()  # None for a FIFO that has nothing to give.
    return bool(content) and is_secret_content(content)
