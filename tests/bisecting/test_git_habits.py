"""Stashes, branches, pulls and rebases within a session."""

import pytest

from tests.support.project import ASSERTS, BUG, CALC, CHECK, harmless, undone


def git(p, *args):
    return lambda: p.shell_git(*args)


def quietly(p, *steps):
    """Steps that change no file, and so are no edit, before one that does."""

    def play():
        for step in steps[:-1]:
            p.git(*step)
        p.shell_git(*steps[-1])

    return play


def upstream(p, changes):
    """A remote that is ahead by these changes. Returns its commits."""
    remote, own = p.base / "remote", p.root
    p.git("clone", "-q", own, remote)
    p.git("remote", "add", "origin", remote)
    p.root = remote
    made = p.commits(changes)
    p.root = own
    return made


@pytest.mark.parametrize("back", ["pop", "apply"])
def test_a_stash_and_its_return_are_not_blamed_or_reverted(p, back):
    p.start()
    p.play({3: BUG, 6: git(p, "stash"), 7: git(p, "stash", back)}, until=9)
    broken = p.read(CALC)
    result = p.blames(3, CHECK, "--revert")
    assert (result["others"], result["revert"]["passes"]) == ([], True)
    assert p.read(CALC) == broken.replace(*undone(BUG))


@pytest.mark.parametrize("culprit", [2, 4, 6, 10])
@pytest.mark.parametrize("kept_by", ["a commit", "another file"])
def test_edits_between_a_stash_and_its_pop(p, culprit, kept_by):
    p.start({"app/extra.py": "RIGHT = True\n", "check.py": f"{ASSERTS}import app.extra\nassert app.extra.RIGHT\n"})
    if kept_by == "a commit":
        special = {5: git(p, "stash"), 6: harmless(26), 7: harmless(27)}
        special |= {8: quietly(p, ("commit", "-qam", "Meanwhile"), ("stash", "pop")), culprit: BUG}
    else:
        special = {5: git(p, "stash"), 7: lambda: p.add("new.txt", ""), 8: git(p, "stash", "pop"), culprit: BUG}
        meanwhile = ("True", "False" if culprit == 6 else "1")
        special[6] = lambda: p.edit(meanwhile, path="app/extra.py")
    p.play(special, until=11)
    assert p.blames(culprit)["others"] == []


def test_a_pass_that_was_seen_while_the_work_was_stashed_counts_for_nothing(p):
    p.start()
    p.play({2: BUG, 5: git(p, "stash")}, until=5)
    p.agent_runs(CHECK)
    p.play({6: git(p, "stash", "pop")}, until=7)
    assert p.blames(2)["set_aside"] == 0


def test_a_stash_made_by_a_person_in_an_earlier_session(p):
    p.start()
    p.play({2: BUG}, until=4)
    p.git("stash")
    p.new_session("s2")
    p.git("stash", "pop")
    p.edit(harmless(20))
    p.blames(2)


def test_a_visit_to_another_branch(p):
    p.create()
    p.git("branch", "other")
    p.event("SessionStart")
    leave = quietly(p, ("commit", "-qam", "Work"), ("checkout", "-q", "other"))
    come_back = quietly(p, ("commit", "-qam", "Aside"), ("checkout", "-q", "main"))
    p.play({3: BUG, 5: leave, 8: come_back}, until=10)
    p.blames(3)


def test_work_that_is_merged_back_from_its_branch(p):
    p.start()
    p.git("checkout", "-qb", "feature")
    leave = quietly(p, ("commit", "-qam", "Work"), ("checkout", "-q", "main"))
    merge = quietly(p, ("commit", "-qam", "On main"), ("merge", "-q", "--no-edit", "feature"))
    p.play({2: BUG, 4: leave, 5: harmless(30), 6: merge}, until=7)
    p.blames(2)


def test_a_bug_written_beside_a_pop_is_reverted_without_the_stash(p):
    p.start()
    pop_and_break = lambda: p.shell(lambda: (p.git("stash", "pop"), p.replace(BUG)), "git stash pop && ./tidy.sh")  # noqa: E731
    p.play({4: git(p, "stash"), 5: pop_and_break}, until=6)
    broken = p.read(CALC)
    p.blames(5, CHECK, "--revert")
    assert p.read(CALC) == broken.replace(*undone(BUG))


def test_a_mend_that_git_discarded_leads_to_the_edit_that_wrote_the_bug(p):
    p.start()
    mend = lambda: (p.git("commit", "-qam", "Work"), p.edit(undone(BUG)))  # noqa: E731
    p.play({2: BUG, 4: mend, 6: git(p, "checkout", "--", CALC)}, until=7)
    assert "In edit 6 git brought" in p.blames(2)["notes"][0]


def test_git_is_blamed_for_discarding_what_other_work_needs(p):
    p.start({"user.py": "", "check.py": "import user\n"})
    special = {1: ("# tail", "EXTRA = 1"), 2: lambda: p.add("user.py", "from app.calc import EXTRA\n")}
    p.play(special | {4: git(p, "restore", CALC)}, until=5)
    p.blames(4)


@pytest.mark.parametrize("how", ["--ff-only", "--no-rebase", "--rebase"])
def test_a_pull_that_brought_the_bug_leads_into_its_commits(p, how):
    p.create({"notes.txt": ""})
    made = upstream(p, [harmless(20), harmless(23), BUG, harmless(26), harmless(29)])
    p.event("SessionStart")
    p.add("notes.txt", "mine")
    if how != "--ff-only":
        p.edit(harmless(10))
        p.git("commit", "-qam", "Mine")
    p.shell_git("pull", "-q", "--no-edit", how, "origin", "main")
    pull = p.edits
    p.edit(harmless(40))
    broken = p.read(CALC)

    result = p.blames(None, CHECK, "--revert")

    assert (result["culprit"]["commit"], result["culprit"]["came_with"]) == (made[2], pull)
    assert "git pull" in result["card"]
    assert p.read(CALC) == broken.replace(*undone(BUG))
    assert p.cli("verify-fix")["status"] == "verified_fix"


def test_a_commit_that_only_breaks_the_agents_uncommitted_work(p):
    p.create({"check.py": "import user\n", "user.py": ""})
    made = upstream(p, [harmless(20), ("def largest", "def biggest"), harmless(26)])
    p.event("SessionStart")
    p.add("user.py", "from app.calc import largest\n")
    p.shell_git("pull", "-q", "origin", "main")
    assert p.blames(None)["culprit"]["commit"] == made[1]


def test_the_agents_own_bug_survives_a_rebase_and_a_stash_around_it(p):
    p.create()
    upstream(p, [harmless(20), harmless(23)])
    p.event("SessionStart")
    stash = git(p, "stash")
    commit = lambda: (p.git("commit", "-qam", "Mine"), p.edit(harmless(3)))  # noqa: E731
    pull = git(p, "pull", "-q", "--rebase", "origin", "main")
    p.play({3: commit, 4: BUG, 6: stash, 7: pull, 8: git(p, "stash", "pop")}, until=9)
    p.blames(4)


def test_a_merge_that_stopped_at_a_conflict(p):
    p.create({"notes.txt": "old\n"})
    made = upstream(p, [harmless(20), BUG, lambda: p.write("notes.txt", "theirs\n"), harmless(26)])
    p.event("SessionStart")
    p.add("notes.txt", "mine\n")
    p.git("commit", "-qam", "Mine")
    identity = ("-c", "user.name=Dev", "-c", "user.email=dev@example.com")
    p.shell(lambda: p.run("git", *identity, "pull", "--no-rebase", "origin", "main"), "git pull")
    p.add("notes.txt", "both\n")
    assert p.blames(None)["culprit"]["commit"] == made[1]


def test_an_edit_that_is_committed_in_the_same_call_is_still_the_edit(p):
    p.start()
    write_and_commit = lambda: p.shell(lambda: (p.replace(BUG), p.commit("All")), "./tidy.sh && git commit -am All")  # noqa: E731
    p.play({2: write_and_commit}, until=3)
    assert p.blames(2)["only_hunks_undo"] is False


def test_commits_made_while_nothing_recorded(p):
    p.start()
    made = p.commits([harmless(1), BUG, harmless(3)])
    assert p.blames(None)["culprit"]["commit"] == made[1]
