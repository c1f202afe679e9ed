"""Of the agent's environment, the hook stores only what is known to be safe."""

import json

from shadow.environment import saved_environment, secret_names

PLANTED = {
    "PGPASSWORD": "plum-otter-carousel",
    "MYSQL_PWD": "tangerine",
    "DB_PW": "hunter2",
    "REDISCLI_AUTH": "walrus-nine",
    "SSHPASS": "opensesame",
    "STRIPE_SK": "live_4eC39HqLyjWDarjt",
    "TWILIO_SID": "AC5f0e3b1a9c7d4e2f8a6b",
    "SLACK_HOOK": "https://hooks.example.com/services/T01/B02/kq8Zr2",
    "ALERTS": "https://push.example.com/my-private-topic",
    "SENTRY_DSN": "https://0a1b2c3d@errors.example.com/42",
    "DATABASE_URL": "postgres://app:marmalade@localhost/shop",
    "CONNECTION": "Server=db;Uid=sa;Pwd=quince77;",
    "BLOB_SAS": "sv=2024&sig=Qm9vdHM%3D",
    "SEED_PHRASE": "legal winner thank year wave sausage",
    "CARD_PIN": "4821",
    "LICENSE": "ABCD-EFGH-1234",
    "BW_SESSION": "bXkgdmF1bHQ=",
    "FOO": "correcthorse",
    "SERVICE_ACCOUNT": '{"id": "robot", "d": "kumquat"}',
    "HASURA_ADMIN": "/x9+Fk2/Lq7w",
    "BUNDLE_GEMS__EXAMPLE__COM": "me:persimmon",
    "CARGO_REGISTRY_TOKEN": "ciopapaya",
    "NPM_CONFIG__AUTH": "bWU6bHljaGVl",
    "CONDA_TOKEN": "gooseberry",
    "UV_INDEX_INTERNAL_PASSWORD": "elderflower",
    "PIP_INDEX_URL": "https://deploy@index.example.com/simple",
    "GOPROXY": "https://proxy.example.com/9f8e7d6c5b4a/go",
    "HTTPS_PROXY": "http://me:cloudberry@proxy:3128",
    "MAVEN_OPTS": "-Xmx2g -Ddb.pass=rambutan",
    "GOFLAGS": "-ldflags=-X=main.build=7f3a9c1e5b2d8f4a",
}
TOOLCHAIN = {
    "VIRTUAL_ENV": "/home/me/my project/.venv",
    "PYTHONPATH": "src:lib",
    "PYTEST_ADDOPTS": "-q --tb=short",
    "CONDA_PREFIX": "/opt/conda/envs/shop",
    "CONDA_DEFAULT_ENV": "shop",
    "NVM_DIR": "/home/me/.nvm",
    "NVM_BIN": "/home/me/.nvm/versions/node/v22.1.0/bin",
    "NODE_OPTIONS": "--max-old-space-size=4096",
    "NODE_ENV": "test",
    "GOPATH": "/home/me/go",
    "GOTOOLCHAIN": "go1.23.0+auto",
    "GOPRIVATE": "*.example.com",
    "CARGO_HOME": "/home/me/.cargo",
    "CARGO_BUILD_TARGET": "x86_64-unknown-linux-gnu",
    "RUSTFLAGS": "-C target-cpu=native",
    "JAVA_HOME": "/Library/Java/JavaVirtualMachines/temurin-21.jdk/Contents/Home",
    "LD_LIBRARY_PATH": "/usr/local/cuda-12/lib64:/opt/lib",
    "CFLAGS": "-O2 -I/opt/include",
    "UV_INDEX_URL": "https://index.example.com/simple",
    "LC_ALL": "en_US.UTF-8",
    "TZ": "Europe/Paris",
    "CI": "true",
    "TOKENIZERS_PARALLELISM": "false",
    "DJANGO_SETTINGS_MODULE": "shop.settings.test",
    "REDIS_URL": "redis://localhost:6379/0",
}


def test_no_planted_secret_is_stored_and_every_toolchain_variable_is(p):
    p.create()
    expected = p.env | TOOLCHAIN
    p.env = expected | PLANTED | {"_": "x y", "LS_COLORS": "di=1;34"}
    p.hook("SessionStart")
    assert saved_environment(p.store().folder) == expected
    assert secret_names(p.store().folder) == sorted(PLANTED)


def test_what_an_earlier_release_saved_is_not_used_and_the_next_hook_cleans_it(p):
    p.start()
    p.write(".git/culprit-mcp/environment", f"12345\n{json.dumps(PLANTED | TOOLCHAIN)}")
    assert saved_environment(p.store().folder) == TOOLCHAIN
    p.hook("Stop")
    assert "tangerine" not in p.read(".git/culprit-mcp/environment")
