import argparse
import os
import platform
import subprocess

from benchmarks import blame, calibration, copies, messy, real, scale, shifts, speed, suites

PARTS = {
    "calibration": calibration,
    "messy": messy,
    "real": real,
    "suites": suites,
    "shifts": shifts,
    "speed": speed,
    "blame": blame,
    "scale": scale,
    "copies": copies,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Print the benchmarks as Markdown tables.")
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
chosen = parser.parse_args().parts or list(PARTS)
if unknown := set(chosen) - PARTS.keys():
    parser.error(f"no such part: {', '.join(unknown)}")
git = subprocess.check_output(["git", "--version"], text=True).strip()
print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, {git}\n")
for name in chosen:
    print(f"## {name}\n", flush=True)
    PARTS[name].main()
