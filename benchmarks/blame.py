"""The time of `blame` on a file with 2,000 edits, beside `git blame` on the same changes as commits."""

import inspect
import random
import textwrap
from statistics import median

import culprit_mcp
from benchmarks.projects import import_commits, project, timed
from benchmarks.table import table

EDITS = 2000
FILE = "app/wrapping.py"
_REPEATS = 7


def versions(lines, seed=0):
    """Each edit alters a line, adds a few, or removes a few."""
    draw = random.Random(seed)
    lines = list(lines)
    for number in range(EDITS):
        at = draw.randrange(1, len(lines))  # The first line stays, so both tools go back to the start.
        kind = draw.random()
        if kind < 0.6:
            lines[at] = f"{lines[at].partition('  # Step')[0]}  # Step {number}."
        elif kind < 0.85:
            lines[at:at] = [f"    part_{number}_{own} = compute(text, {own})" for own in range(draw.randint(1, 6))]
        else:
            del lines[at : at + draw.randint(1, 6)]
        yield "".join(f"{line}\n" for line in lines)


def main():
    start = inspect.getsource(textwrap).splitlines()
    texts = list(versions(start))
    with project() as p:
        p.write(FILE, "".join(f"{line}\n" for line in start))
        p.commit("Add the file")
        p.event("SessionStart")
        for text in texts:
            p.write(FILE, text)
            p.event("PostToolUse", tool_name="Edit", tool_input={"file_path": str(p.root / FILE)})
        p.cli("record")  # Packs, as the hook would have on the way.
        import_commits(p, [{FILE: text} for text in texts])
        p.git("gc", "-q")

        ours = culprit_mcp.blame(FILE, p.root)  # This also loads our modules.
        assert (ours.lines[0].edit, ours.edits[-1].edit > 0.99 * EDITS) == (None, True)
        rows = []
        for name, place, options in (("The whole file", FILE, []), ("Its oldest line", f"{FILE}:1", ["-L1,1"])):
            own, plain, alike = (
                median(timed(*call) for _ in range(_REPEATS))
                for call in (
                    (culprit_mcp.blame, place, p.root),
                    (p.git, "blame", *options, FILE),
                    (p.git, "blame", "-w", "-M", "-C", *options, FILE),
                )
            )
            rows.append([name, *(f"{1000 * seconds:.0f} ms" for seconds in (own, plain, alike)), f"{own / plain:.1f}×"])
    print(f"The file ends with {len(ours.lines)} lines, which {len(ours.edits)} of the edits wrote.\n")
    table(["Lines", "Ours", "`git blame`", "`git blame -w -M -C`", "Ours ÷ `git blame`"], rows)
