import pytest

from tests.support.project import ASSERTS, BUG, CALC, CHECK, HALF_DONE, PYTHON, harmless, undone


def blamed(p, good, *options, command=CHECK):
    return p.blames(None, command, "--good", good, *options)["culprit"]


def test_a_culprit_on_a_branch_that_forked_before_the_good_end(p):
    fork = p.create()
    good, *_ = p.commits(map(harmless, range(20, 25)))
    p.git("checkout", "-qb", "topic", fork)
    topic = p.commits([harmless(3), HALF_DONE, BUG, undone(HALF_DONE), harmless(6)])
    p.git("checkout", "-q", "main")
    p.git("merge", "-q", "--no-edit", "topic")
    p.replace(harmless(30))
    before = p.files()
    culprit = blamed(p, good)
    assert (culprit["commit"], culprit["author"], culprit["message"]) == (topic[2], "Dev", "Change 2")
    assert culprit["date"] == p.git("log", "-1", "--format=%aI", topic[2])
    assert p.files() == before
    assert "Change 2" in p.cli("fix-it")["brief"]

    broken, git_files = p.read(CALC), p.files(".git")
    assert p.cli("revert", topic[2][:10])["passes"]
    assert (p.read(CALC), p.files(".git")) == (broken.replace(*undone(BUG)), git_files)


def test_a_merge_of_two_branches_that_each_pass(p):
    good = p.create({"check.py": f"text = open({CALC!r}).read()\nassert text.count('* 1') < 2\n"})
    p.commits([harmless(1)])
    p.git("checkout", "-qb", "topic", good)
    p.commits([harmless(20)])
    p.git("merge", "-q", "--no-edit", "main")
    merge = p.git("rev-parse", "HEAD")
    p.commits([lambda: p.write("a", "a")])
    assert blamed(p, good)["commit"] == merge


def test_file_narrows_the_suspects_but_cannot_force_a_wrong_answer(p):
    good = p.create({"other.txt": ""})
    notes = [lambda number=number: p.write("other.txt", str(number)) for number in range(20)]
    made = p.commits([*notes[:9], BUG, *notes[9:], harmless(1)])
    result = p.blames(None, CHECK, "--good", good, "--file", CALC)
    assert (result["culprit"]["commit"], result["steps"] <= 2) == (made[9], True)
    assert blamed(p, good, "--file", "other.txt")["commit"] == made[9]
    assert "Nothing in this range" in p.refused("bisect", CHECK, "--good", good, "--file", "nowhere")


def test_an_untracked_script_tags_and_a_late_test(p):
    good = p.create({"tests/test_total.py": "# cases\n"})
    p.git("tag", "-am", "One", "v1")
    made = p.commits(
        [harmless(1), BUG, harmless(3), lambda: (p.write("tests/test_total.py", ASSERTS), p.replace(harmless(9)))]
    )
    p.write("repro.sh", f"git describe && PYTHONPATH=. {PYTHON} tests/test_total.py\n")
    assert blamed(p, good, command="sh repro.sh")["commit"] == made[1]


def test_a_submodule_is_at_each_commits_own_version(p):
    library = p.base / "library"
    p.git("init", "-q", library)
    versions = []
    for value in (1, 2):
        (library / "lib.py").write_text(f"ONE = {value}\n")
        p.git("add", ".", cwd=library)
        p.git("commit", "-qm", "Version", cwd=library)
        versions.append(p.git("rev-parse", "HEAD", cwd=library))
    p.create({"check.py": "from lib.lib import ONE\nassert ONE == 1\n"})
    p.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "lib")
    move = [lambda version=version: p.git("-C", "lib", "checkout", "-q", version) for version in versions]
    made = p.commits([move[0], harmless(1), move[1], harmless(2)])
    assert blamed(p, made[0])["commit"] == made[2]


def test_reverting_a_commit_in_a_crlf_checkout(p):
    p.create({".gitattributes": "*.py text eol=crlf\n"})
    bug, _ = p.commits([BUG, harmless(9)])
    (p.root / CALC).unlink()
    p.git("checkout", "--", CALC)
    broken = p.read(CALC)
    p.cli("revert", bug)
    assert ("\r\n" in broken, p.read(CALC)) == (True, broken.replace(*undone(BUG)))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--good", "nope"], "not a commit"),
        (["--good=--output=x"], "not a commit"),
        (["--good", "HEAD"], "same commit"),
        (["--good", "HEAD", "--bad", "HEAD~1"], "swap"),
        (["--good", "orphan"], "no history in common"),
        (["--bad", "HEAD"], "needs --good"),
    ],
)
def test_bad_ends(p, options, words):
    p.create()
    p.commits([BUG])
    p.git("branch", "orphan", p.git("commit-tree", "-m", "Apart", "HEAD^{tree}"))
    assert words in p.refused("bisect", CHECK, *options)


def test_a_shallow_clone(p):
    good = p.create()
    made = p.commits([harmless(1), harmless(2), BUG, harmless(3)])
    p.git("clone", "-q", "--depth=3", f"file://{p.root}", p.base / "shallow")
    p.root = p.base / "shallow"
    assert "--unshallow" in p.refused("bisect", CHECK, "--good", good)
    assert blamed(p, made[1])["commit"] == made[2]
