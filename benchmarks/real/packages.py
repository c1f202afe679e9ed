"""The packages. Each ships its tests, passes them in both releases, and differs in 20 to 120 files between the two."""

from dataclasses import dataclass

from benchmarks.real import runners


@dataclass(frozen=True)
class Package:
    """Two releases of a package, and how its developers test it."""

    name: str
    registry: str  # "pypi" or "npm".
    old: str
    new: str
    runner: runners.Runner
    command: str  # The whole suite.
    source: tuple[str, ...]  # The paths of the code under test begin with one of these.
    needs: tuple[str, ...]  # What the tests of both releases need installed.
    built: tuple[str, ...] = ()  # Folders that are published, but that its developers do not commit.
    agents_suffix: str = ""  # What an agent types after the command.

    def is_source(self, path):
        return path.startswith(self.source) and path.endswith((".py", ".js"))


PYTEST = "pytest==8.3.5"

_ALL = [
    Package(
        name="jinja2",
        registry="pypi",
        old="3.0.3",
        new="3.1.4",
        runner=runners.PYTEST,
        command=".venv/bin/python -m pytest -q",
        source=("src/",),
        needs=(PYTEST, "markupsafe==2.1.5"),
    ),
    Package(
        name="marshmallow",
        registry="pypi",
        old="3.19.0",
        new="3.22.0",
        runner=runners.PYTEST,
        command=". .venv/bin/activate && pytest -q",
        source=("src/",),
        needs=(PYTEST, "packaging==24.2", "pytz==2024.2", "simplejson==3.19.3"),
        agents_suffix=" 2>&1 | tail -30",
    ),
    Package(
        name="boltons",
        registry="pypi",
        old="23.1.1",
        new="24.1.0",
        runner=runners.PYTEST,
        # That test passes or fails by the letters in the name of the project's folder.
        command=".venv/bin/pytest --deselect tests/test_fileutils.py::test_iter_find_files",
        source=("boltons/",),
        needs=(PYTEST,),
    ),
    Package(
        name="markdown",
        registry="pypi",
        old="3.5.2",
        new="3.7",
        runner=runners.UNITTEST,
        command=".venv/bin/python -m unittest",
        source=("markdown/",),
        needs=("pyyaml==6.0.2",),
    ),
    Package(
        name="mathsteps",
        registry="npm",
        old="0.1.6",
        new="0.2.0",
        runner=runners.MOCHA,
        command="npm test",
        source=("lib/", "index.js"),
        needs=("mathjs@3.11.2", "mocha@10.8.2"),
    ),
    # The `npm test` of the next two also lints and builds, which would flatter any search that narrows it.
    Package(
        name="find-my-way",
        registry="npm",
        old="9.2.0",
        new="9.9.0",
        runner=runners.NODE,
        command="node --test",
        source=("lib/", "index.js"),
        needs=(
            "fast-deep-equal@3.1.3",
            "fast-querystring@1.1.2",
            "proxyquire@2.1.3",
            "rfdc@1.4.1",
            "safe-regex2@5.0.0",
        ),
    ),
    Package(
        name="jsx-ast-utils",
        registry="npm",
        old="3.0.0",
        new="3.3.5",
        runner=runners.JEST,
        command="npx jest __tests__/src",
        source=("src/",),
        needs=(
            "@babel/parser@7.22.7",
            "array-includes@3.1.6",
            "array.prototype.flat@1.3.1",
            "babel-core@6.26.3",
            "babel-plugin-transform-object-rest-spread@6.26.0",
            "babel-plugin-transform-replace-object-assign@1.0.0",
            "babel-preset-env@1.7.0",
            "flow-parser@0.126.1",
            "jest@23.6.0",  # The last that works with Babel 6.
            "object.assign@4.1.4",
            "object.entries@1.1.6",
            "object.fromentries@2.0.6",
            "object.values@1.1.6",
        ),
        built=("lib/",),
    ),
]
PACKAGES = {package.name: package for package in _ALL}
