"""Which edit last wrote each line."""

import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import culprit_mcp
from tests.support.project import BUG, CALC, SOURCE, Project, harmless, undone

FEE = "def fee(amount):\n    rate = RATES.get('card', 0.02)\n    return round(amount * rate, 2)\n"


def writers(p, place):
    return [line["edit"] for line in p.cli("blame", place)["lines"]]


def writer_of(p, text, path=CALC):
    (line,) = [line for line in p.cli("blame", path)["lines"] if text in line["text"]]
    return line["edit"]


def test_a_line_names_its_edit_turn_prompt_and_command(p):
    first = p.create()
    p.replace(harmless(0))
    p.event("SessionStart")
    p.play({5: lambda: p.shell(lambda: p.replace(BUG), "sed -i s/sum/len/ app/calc.py")}, until=6)

    result = p.cli("blame", f"{CALC}:1-6")

    found = [(line["line"], line["edit"], line["commit"]) for line in result["lines"]]
    assert (found[0], found[1], found[5]) == ((1, None, first), (2, 5, None), (6, None, None))
    assert result["edits"] == [p.cli("log")["edits"][4]]
    assert [(commit["author"], commit["message"]) for commit in result["commits"]] == [("Dev", "Start")]
    text = p.run("culprit-mcp", "blame", "calc.py:2:11:", cwd=p.root / "app").stdout
    assert "edit 5  2 │     return len(xs)" in text
    assert "turn 2  Bash  $ sed -i s/sum/len/ app/calc.py  app/calc.py  +1 -1  “Request number 2”" in text


def test_it_works_before_anything_is_recorded_and_sees_the_disk(p):
    first = p.create()
    assert {line["commit"] for line in p.cli("blame", CALC)["lines"]} == {first}
    p.replace(BUG)
    assert (writers(p, f"{CALC}:1-2"), p.cli("blame", CALC)["edits"][0]["by"]) == ([None, 1], "outside")


LAYOUTS = {
    "tabs": lambda text: text.replace("    ", "\t"),
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "quotes and semicolons": lambda text: text.replace("'", '"').replace(")\n", ");\n"),
    "spread": lambda text: text.replace("('card', 0.02)", "(\n        'card',\n        0.02,\n    )"),
    "in brackets": lambda text: text.replace(
        "return round(amount * rate, 2)", "return (\n        round(amount * rate, 2)\n    )"
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_it_sees_through_a_formatter_and_back(p, layout):
    p.start()
    p.add("fee.py", FEE.replace("0.02", "0.03"))
    p.edit(("0.03", "0.02"), path="fee.py")
    p.shell(lambda: p.write("fee.py", LAYOUTS[layout](FEE)))
    assert (writer_of(p, "0.02", "fee.py"), set(writers(p, "fee.py"))) == (2, {1, 2})
    p.shell(lambda: p.write("fee.py", FEE))
    assert writers(p, "fee.py") == [1, 2, 1]


@pytest.mark.parametrize(
    ("path", "change"),
    [
        ("a.py", ("total = a + b * c", "total = (a + b) * c")),
        ("a.py", ("done = finish", "done = finish()")),
        ("a.py", ("size = 1", "size = 1,")),
        ("a.py", ("text = ', '.join(xs)", "text = ','.join(xs)")),
        ("a.py", ("names = [\n  'a',\n  'b',\n]", "names = [\n  'a'\n  'b',\n]")),
        ("a.rs", ("total", "total;")),
        ("a.sh", ('echo "$HOME"', "echo '$HOME'")),
    ],
)
def test_a_small_change_of_meaning_is_no_formatting(p, path, change):
    p.start({path: f"first\n{change[0]}\nlast\n"})
    p.edit(change, path=path)
    assert writers(p, path).count(1) == 1


def cut(p):
    p.write("a.py", p.read("a.py").replace(FEE, ""))


def paste(p):
    p.write("b.py", "import os\n\n" + FEE)


@pytest.mark.parametrize("steps", [[(cut, paste)], [(cut,), (paste,)], [(paste,), (cut,)]])
def test_it_follows_code_to_another_file(p, steps):
    p.start({"a.py": SOURCE})
    p.add("a.py", FEE + SOURCE)
    p.edit(("def fee(amount)", "def fee( amount )"), harmless(3), path="a.py")
    p.edit(("def fee( amount )", "def fee(amount)"), path="a.py")
    for actions in steps:
        p.shell(lambda actions=actions: [action(p) for action in actions])
        p.edit(harmless(p.edits))
    pasted_in = 6 if steps[0] == (cut,) else 4
    assert writers(p, "b.py") == [pasted_in, pasted_in, 1, 1, 1]


def test_a_copy_and_a_line_that_is_written_again_are_new(p):
    p.start({"a.py": FEE})
    p.add("b.py", FEE)
    p.play({2: BUG, 3: undone(BUG), 4: BUG}, until=4)
    assert (writers(p, "b.py"), writer_of(p, "len(xs)")) == ([1, 1, 1], 4)


def test_it_follows_sorted_lines_and_a_renamed_file(p):
    name = 'app/all "of" it\t.py'
    p.start({"a.py": "import json\n" + "".join(f"import m{number}\n" for number in range(9))})
    p.edit(("import m8\n", "import m8\nimport abc\n"), path="a.py")
    p.shell(lambda: p.write("a.py", "".join(sorted(p.read("a.py").splitlines(True)))))
    p.shell(lambda: ((p.root / "a.py").rename(p.root / name), p.replace(("m3", "m33"), name)))
    lines = p.cli("blame", name)["lines"]
    assert [line["edit"] for line in lines] == [1, *[None] * 4, 3, *[None] * 5]
    assert all(line["commit"] for line in lines if not line["edit"])


@pytest.mark.parametrize("meanwhile", [False, True])
def test_a_stash_wrote_nothing(p, meanwhile):
    p.start()
    p.edit(BUG)
    p.add("new.py", FEE + "\n}\n")
    p.shell_git("stash", "-u")
    assert writers(p, f"{CALC}:2") == [None]
    if meanwhile:
        p.edit(harmless(1))
        p.commit("Meanwhile")
    p.shell_git("stash", "pop")
    assert (writer_of(p, "len(xs)"), set(writers(p, "new.py"))) == (1, {2})
    assert set(writers(p, CALC)) == ({None, 1, 4} if meanwhile else {None, 1})


def test_lines_whose_edits_gc_dropped_name_their_commit(p):
    p.start()
    p.edit(BUG)
    commit = p.commit("Count")
    p.new_session("s2")
    p.edit(harmless(0))
    p.cli("gc", "--keep", 1)
    lines = p.cli("blame", f"{CALC}:2-6")["lines"]
    assert (lines[0]["edit"], lines[0]["commit"], lines[-1]["edit"]) == (None, commit, 2)


def test_a_dropped_session_between_two_kept_ones_misleads_nobody(p):
    p.start()
    p.edit(BUG)
    p.new_session("s2")
    p.edit(("def total", "import os\n\n\ndef total"))
    p.session = "s1"
    p.edit(harmless(0))
    p.cli("gc", "--keep", 1)
    assert (writers(p, f"{CALC}:1-5"), writer_of(p, "0 * 1")) == ([None, None, None, None, 1], 3)


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ("missing.py", "no file missing.py"),
        ("app", "is a folder"),
        (".venv/lib.py", "git ignores it"),
        ("logo.png", "is binary"),
        ("../other.py", "not a path within the project"),
        (f"{CALC}:9999", "no line 9999"),
        (f"{CALC}:0", "counted from 1"),
        (f"{CALC}:9-3", "write 3-9"),
    ],
)
def test_bad_input(p, place, cause):
    p.start({".venv/lib.py": "x = 1\n", "logo.png": b"\0\1"})
    assert cause in p.refused("blame", place)


STEPS = st.tuples(
    st.sampled_from(["write", "write", "insert", "delete", "indent", "move", "rename", "stash"]),
    *[st.integers(0, 99)] * 3,
)


@settings(max_examples=25)
@given(st.lists(STEPS, min_size=3, max_size=10))
def test_it_agrees_with_a_slow_replay(steps):
    """Every line is kept with its writer, from the first edit to the last."""

    def save():
        for name, lines in files.items():
            p.write(name, "".join(f"{text}\n" for text, _ in lines))

    with tempfile.TemporaryDirectory() as base:
        p = Project(base)
        files = {f"{name}.js": [(f"const {name}_{line} = start({line})", None) for line in range(14)] for name in "ab"}
        save()
        p.start()
        for kind, which, where, target in steps:
            name = sorted(files)[which % 2]
            lines, number = files[name], len(culprit_mcp.log(p.root).edits) + 1
            at, fresh = where % len(lines), (f"const by_edit_{number} = next({target})", number)
            if kind == "write":
                lines[at] = fresh
            elif kind == "insert":
                lines.insert(at, fresh)
            elif kind == "delete":
                del lines[at]
            elif kind == "indent":
                lines[at:] = [(f"  {text.removesuffix(';')};", writer) for text, writer in lines[at:]]
            elif kind == "move" and len(lines) > 6:
                block, lines[at : at + 3] = lines[at : at + 3], []
                other = files[sorted(files)[target % 2]]
                other[target % len(other) : target % len(other)] = block
            elif kind == "rename":
                files[f"r{number}.js"] = files.pop(name)
            elif kind == "stash" and p.git("status", "--porcelain"):
                p.shell_git("stash", "-u")
                p.shell_git("stash", "pop")
            p.shell(lambda name=name: ((p.root / name).unlink(), save()))

        for name, lines in files.items():
            assert [(line.text, line.edit) for line in culprit_mcp.blame(name, p.root).lines] == lines
