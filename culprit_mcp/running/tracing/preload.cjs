// Loaded into the Node processes of a traced run of Jest or Vitest. It does nothing until the process ends.
//
// Those runners compile transformed code by themselves, so Node's coverage has no source maps for it. This saves them.
// And Vitest ends its workers with a signal, on which Node would write no coverage at all.
"use strict";

const { readFileSync, writeFileSync } = require("fs");
const { basename } = require("path");

const folder = __dirname;
const INLINE_MAP = /^data:application\/json.*?;base64,/;
const VITEST_WORKER = /node_modules\/(tinypool|vitest)\//;
let session; // It stays open, since V8 drops its counts of branches when a debugger leaves.

function watchedScripts() {
  const names = new Set(readFileSync(`${folder}/watched`, "utf8").split("\0").map((path) => basename(path)));
  const scripts = [];
  session.on("Debugger.scriptParsed", ({ params }) => {
    if (INLINE_MAP.test(params.sourceMapURL || "") && names.has(decodeURIComponent(basename(params.url)))) {
      scripts.push(params);
    }
  });
  session.post("Debugger.enable"); // It reports every script so far, before it returns.
  return scripts;
}

function saveSourceMaps() {
  if (session) return;
  try {
    session = new (require("inspector").Session)();
    session.connect();
    const maps = [];
    for (const { scriptId, url, sourceMapURL } of watchedScripts()) {
      session.post("Debugger.getScriptSource", { scriptId }, (error, result) => {
        if (error) return;
        const lineLengths = result.scriptSource.split("\n").map((line) => line.length);
        const data = Buffer.from(sourceMapURL.replace(INLINE_MAP, ""), "base64").toString();
        maps.push({ url, lineLengths, data });
      });
    }
    writeFileSync(`${folder}/${process.pid}-${require("worker_threads").threadId}.maps`, JSON.stringify(maps));
  } catch (error) {
    // The run matters more than its trace.
  }
}

function saveAndEnd() {
  saveSourceMaps();
  try {
    require("v8").takeCoverage();
  } finally {
    if (process.listenerCount("SIGTERM") === 0) process.kill(process.pid, "SIGTERM");
  }
}

process.once("exit", saveSourceMaps);
if (process.send && VITEST_WORKER.test(process.argv[1] || "")) {
  process.once("SIGTERM", saveAndEnd);
}
