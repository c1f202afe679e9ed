"""What a check finds when it asks git, and files that git converts or has not fetched."""

import shutil

import pytest

from tests.support.project import ASSERTS, BUG, CALC, CHECK, PYTHON, harmless, undone

QUICK = "--deterministic"


def test_tags_branches_and_head_are_the_users(p):
    head = p.create()
    p.git("tag", "-am", "One", "v1.0")
    p.git("checkout", "-qb", "feature/x")
    p.event("SessionStart")
    p.play({2: BUG}, until=3)
    facts = "$(git describe) $(git branch --show-current) $(git rev-parse main HEAD | uniq)"
    p.blames(2, f'test "{facts}" = "v1.0 feature/x {head}" && {CHECK}', QUICK)


def test_a_library_can_read_the_index_and_the_objects(p):
    p.start()
    p.play({2: BUG}, until=3)
    read = (
        "import git; repository = git.Repo(odbt=git.GitDB); "
        f"assert ({CALC!r}, 0) in repository.index.entries and repository.head.commit.summary == 'Start'"
    )
    p.blames(2, f'{PYTHON} -c "{read}" && {CHECK}', QUICK)


def test_a_socket_fits_under_a_long_temporary_folder(p):
    p.env["TMPDIR"] = str(p.base / ("t" * 60))
    (p.base / ("t" * 60)).mkdir()
    listen = "import socket, tempfile\nsocket.socket(socket.AF_UNIX).bind(tempfile.mkdtemp() + '/' + 's' * 40)\n"
    p.start({"check.py": listen + ASSERTS})
    p.play({2: BUG}, until=3)
    p.blames(2, CHECK, QUICK)


@pytest.mark.parametrize("range_", ["given", "widened"])
def test_filters_and_line_endings_apply_to_commits(p, range_):
    expects = "assert open('sample.dat').read() == 'plain' and open('run.bat', 'rb').read() == b'a\\r\\n'\n"
    p.create({"check.py": expects + ASSERTS})
    for side in ("clean", "smudge"):
        p.git("config", f"filter.turn.{side}", "tr a-z n-za-m")
    p.write(".gitattributes", "*.dat filter=turn\n*.bat eol=crlf\n")
    p.write("sample.dat", "plain")
    p.write("run.bat", "a\r\n")
    good = p.commit("Fixtures")
    made = p.commits([harmless(1), BUG, harmless(3), harmless(4)])
    before = p.files()
    result = p.blames(None, CHECK, QUICK, *(["--good", good] if range_ == "given" else []))
    assert (result["culprit"]["commit"], p.files()) == (made[1], before)


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs Git LFS")
def test_a_culprit_in_a_large_file_is_found_and_reverted_as_content(p):
    p.create({"check.py": "assert open('model.bin').read() == 'good'\n"})
    p.git("lfs", "install", "--local")
    p.git("lfs", "track", "*.bin")
    p.write("model.bin", "good")
    good = p.commit("Model")
    p.commits([harmless(1)])
    p.write("model.bin", "bad")
    bad = p.commit("Retrain")
    p.commits([harmless(2)])
    before = p.files(".git")
    assert p.blames(None, CHECK, QUICK, "--good", good, "--revert")["culprit"]["commit"] == bad
    assert (p.read("model.bin"), p.files(".git")) == ("good", before)


@pytest.mark.parametrize("kind", ["blob:none", "tree:0"])
def test_a_partial_clone_is_searched_and_not_written_to(p, kind):
    good = p.create()
    made = p.commits([harmless(1), harmless(2), BUG, harmless(4), harmless(5)])
    p.git("config", "uploadpack.allowFilter", "true")
    origin, p.root = p.root, p.base / "clone"
    p.git("clone", "-q", f"--filter={kind}", origin.as_uri(), p.root, cwd=origin)
    before, broken = p.files(".git"), p.read(CALC)

    assert p.blames(None, CHECK, QUICK, "--good", good, "--revert")["culprit"]["commit"] == made[2]

    assert (p.files(".git"), p.read(CALC)) == (before, broken.replace(*undone(BUG)))
    origin.rename(p.base / "gone")
    assert "partial clone lacks old files" in p.refused("bisect", CHECK, "--good", good)


def test_a_good_commit_on_another_branch_is_said_to_be_replaced(p):
    fork = p.create()
    p.git("checkout", "-qb", "release")
    p.commits([harmless(9)])
    p.git("checkout", "-q", "main")
    p.commits([BUG, harmless(2)])
    (note,) = p.blames(None, CHECK, QUICK, "--good", "release")["notes"]
    assert f"where the two fork, at commit {fork[:8]}" in note
