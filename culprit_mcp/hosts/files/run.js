import { spawn, spawnSync } from "node:child_process";
import { resolve as resolvePath } from "node:path";
import { createInterface } from "node:readline";

/** The path of one of our programs. A file that may be committed or shipped has a script to find it with. */
function located(name) {
  if (!SETUP.finder) return name;
  const found = spawnSync("/bin/sh", ["-c", SETUP.finder, name], { encoding: "utf8" }).stdout;
  return found ? resolvePath(found) : undefined;
}
const [PROGRAM, HOOK] = [SETUP.program, SETUP.hook].map(located);

/** Runs a program without a shell. It never rejects: a program that cannot start gives no output. */
function run([program, ...args], { cwd, input = "", onErrorLine = () => {}, signal }) {
  return new Promise((resolve) => {
    const child = spawn(program, args, { cwd });
    let output = "";
    signal?.addEventListener("abort", () => child.kill());
    child.stdout.setEncoding("utf8").on("data", (chunk) => (output += chunk));
    createInterface({ input: child.stderr }).on("line", onErrorLine);
    child.on("error", (error) => resolve(onErrorLine(error.message) ?? ""));
    child.on("close", () => resolve(output.trim()));
    child.stdin.on("error", () => {}).end(input);
  }).catch(() => "");
}

/** Hands an event to the recorder, and returns its note for the agent, which is nearly always empty. */
function record(payload) {
  return run([HOOK], { input: JSON.stringify(payload), signal: AbortSignal.timeout(30_000) });
}
