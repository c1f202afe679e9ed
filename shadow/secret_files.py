"""Tells which files hold secrets, and so are never recorded or sent anywhere."""


def is_secret_file(path: bytes) -> bool:
    name = path.rpartition(b"/")[2].lower()
    if name.endswith((b".example", b".sample", b".template", b".dist", b".pub")):
        return False
    return (
        name.endswith((b".env", b".pem", b".key", b".p12", b".pfx", b".jks", b".keystore", b".ppk"))
        or name.startswith((b".env.", b"id_rsa", b"id_dsa", b"id_ecdsa", b"id_ed25519"))
        or name in (b".envrc", b".netrc", b".npmrc", b".pypirc", b".pgpass", b".git-credentials", b"credentials.json")
    )
