"""Our own share of a search, which is all the time outside the check; and warm builds. It needs npm's registry."""

import json
import shutil
import subprocess
from contextlib import closing
from statistics import median

from benchmarks.projects import measured_search, project, timed
from benchmarks.table import table
from culprit_mcp.ledger.ledger import Ledger
from culprit_mcp.running.supplies.inventory import take_inventory

# What a React application with charts and an editor might have.
PACKAGES = {
    "@emotion/react": "11.14.0",
    "@emotion/styled": "11.14.0",
    "@mui/material": "7.1.2",
    "@testing-library/dom": "10.4.0",
    "@testing-library/react": "16.3.0",
    "date-fns": "4.1.0",
    "echarts": "5.6.0",
    "eslint": "9.29.0",
    "jest": "29.7.0",
    "jsdom": "26.1.0",
    "lodash-es": "4.17.21",
    "monaco-editor": "0.52.2",
    "prettier": "3.5.3",
    "react": "19.1.0",
    "react-dom": "19.1.0",
    "rxjs": "7.8.2",
    "three": "0.177.0",
    "typescript": "5.8.3",
    "vitest": "3.2.4",
    "webpack": "5.99.9",
    "zod": "3.25.67",
}
EDITS = 20
CULPRIT = 13
LATER_SEARCHES = 3
CART = """\
import React from "react";
import { z } from "zod";

const Line = z.object({ price: z.number(), count: z.number().int() });

export function Cart({ lines }) {
  const total = lines.map((line) => Line.parse(line)).reduce((sum, line) => sum + line.price * line.count, 0);
  return <output>{total}</output>;
}
"""
CART_TEST = """\
// @vitest-environment jsdom
import React from "react";
import { render, screen } from "@testing-library/react";
import { expect, test } from "vitest";
import { Cart } from "./cart.jsx";

test("shows the total", () => {
  render(<Cart lines={[{ price: 2, count: 3 }]} />);
  expect(screen.getByRole("status").textContent).toBe("6");
});
"""
VITEST = "npx vitest run src/cart.test.jsx"
CPP_FILES = 20
PART = """\
#include <map>
#include <string>
int part{number}() {{ return std::map<std::string, int>{{{{"a", {number}}}}}.at("a"); }}
"""


def install_packages(p):
    """In the user's own environment, whose settings say where the registry is."""
    command = ["npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", "--no-package-lock"]
    subprocess.run(command, cwd=p.root, check=True, capture_output=True)


def record_edits(p, files, source, bug):
    notes = "".join(f"\n\n\n\n\n\n// Note {number}.\n" for number in range(1, EDITS + 1))
    for path, text in files.items():
        p.write(path, text + notes if path == source else text)
    p.commit("Add the sources")
    p.source = source
    p.event("SessionStart")
    for number in range(1, EDITS + 1):
        p.edit(bug if number == CULPRIT else (f"Note {number}.", f"Note {number}, reworded."))


def search_times(p, command):
    """The seconds of a whole search, and of each of its runs."""
    result, seconds, _ = measured_search(p, command, "--no-reuse")
    assert result["culprit"]["edit"] == CULPRIT
    with closing(Ledger(p.store().folder)) as ledger:
        rows = ledger.database.execute("SELECT run FROM runs WHERE search = ? ORDER BY id", (result["search"],))
        return seconds, [json.loads(run)["seconds"] for (run,) in rows if run]


def share_row(name, searches, plain):
    """Of the search whose share is the median."""
    searches = sorted(searches, key=lambda search: sum(search[1]) / search[0])
    seconds, runs = searches[len(searches) // 2]
    own = seconds - sum(runs)
    times = (f"{time:.2f} s" for time in (seconds, own, median(runs), plain))
    return name, len(runs), *times, f"{own / seconds:.0%}"


def plain_seconds(p, command):
    """In the project itself, with warm caches."""
    return median(timed(p.run, "sh", "-c", command) for _ in range(3))


def share_rows():
    with project() as p:
        p.write("package.json", json.dumps({"private": True, "type": "module", "devDependencies": PACKAGES}))
        install_packages(p)
        bug = ("line.price * line.count", "line.price + line.count")
        record_edits(p, {"src/cart.jsx": CART, "src/cart.test.jsx": CART_TEST}, "src/cart.jsx", bug)
        files = take_inventory(f"{p.root}/node_modules").stats().files
        megabytes = int(p.run("du", "-sm", "node_modules").stdout.split()[0])
        plain = plain_seconds(p, VITEST)
        yield share_row(f"First, with {megabytes} MB in {files:,} files", [search_times(p, VITEST)], plain)
        yield share_row("Second", [search_times(p, VITEST) for _ in range(LATER_SEARCHES)], plain)


def cmake_files():
    parts = {f"part{number}.cpp": PART.format(number=number) for number in range(CPP_FILES)}
    settings = (
        f"cmake_minimum_required(VERSION 3.16)\nproject(shop CXX)\nadd_executable(main main.cpp {' '.join(parts)})\n"
    )
    main = "int main() { return 2 * 3 != 6; }\n"
    return {**parts, "main.cpp": main, "CMakeLists.txt": settings, ".gitignore": "build/\n"}


def build_rows():
    """A search's first state is built from nothing, and the others from the state before."""
    if not all(map(shutil.which, ("cmake", "make", "c++"))):
        return
    with project() as p:
        record_edits(p, cmake_files(), "main.cpp", ("2 * 3", "2 + 3"))
        p.run("cmake", "-S", ".", "-B", "build").check_returncode()
        _, (cold, *warm) = search_times(p, "cmake --build build && build/main")
        yield f"CMake, {CPP_FILES + 1} generated C++ files", f"{cold:.2f} s", f"{median(warm):.2f} s"


def main():
    header = ["Search", "Runs", "Whole", "Our own", "A run in the copy", "The plain check", "Our share"]
    table(header, share_rows())
    table(["Build", "A cold run", "A warm run"], build_rows())
