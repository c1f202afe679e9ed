const NAME = "culprit-mcp";
const READS = /^(read|grep|find|ls|codemode|mcp__culprit__.*)$/;
const [SHOW, REVERT, NOTHING] = ["Show the agent", "Revert that edit", "Nothing"];

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function report({ type, prompt, messageType, toolName, toolCallId, input, structuredContent }, ctx) {
  const session = ctx.sessionManager;
  const makesCall = ({ message }) => message?.content?.some?.((part) => part.id === toolCallId);
  return record({
    host: "pi",
    event: { type, prompt, messageType, toolName, toolCallId, input, structuredContent },
    cwd: ctx.cwd,
    model: ctx.model?.id,
    session: session.getSessionId(),
    transcript: session.getSessionFile(),
    entry: toolCallId && session.getBranch().findLast(makesCall)?.id,
  });
}

/** Runs one of our commands behind the progress widget, and returns its JSON. */
async function ask(argv, ctx, signal) {
  const began = Date.now();
  let [progress, complaint] = ["starting · 0 s", ""];
  const show = () => {
    const line = progress.replace(/\d+ s$/, `${Math.round((Date.now() - began) / 1000)} s`);
    if (!signal.aborted) ctx.ui.setWidget(NAME, [`bisect: ${line}`, "/bisect cancel stops it"]);
  };
  const onErrorLine = (line) => {
    const message = parsed(line)?.message;
    if (message) progress = message;
    else complaint = line;
    show();
  };
  show();
  const clock = setInterval(show, 1000); // Progress comes once for each run, and a run can take minutes.
  const output = await run(argv, { cwd: ctx.cwd, onErrorLine, signal });
  clearInterval(clock);
  ctx.ui.setWidget(NAME, undefined);
  return parsed(output) ?? { message: signal.aborted ? "The search was stopped." : `${NAME} failed: ${complaint}` };
}

/** /tree shows no ids, and lists a call by its result, so that entry gets a label. Returns a line for the card. */
function markInTree(pi, culprit, session) {
  const [, maker, call] = culprit?.position?.match(/^(\w+)\/(.+)$/) ?? [];
  const entries = session.getEntries();
  const start = entries.findIndex(({ id }) => id === maker);
  const entry = start >= 0 && entries.slice(start).find(({ message }) => message?.toolCallId === call);
  if (!entry) return "";
  if (!session.getLabel(entry.id)) pi.setLabel(entry.id, `culprit: edit ${culprit.edit}`);
  return `\n\nIn /tree, it is the entry labelled "${session.getLabel(entry.id)}".`;
}

async function bisect(pi, typed, ctx, signal) {
  const say = (content, options) => pi.sendMessage({ customType: NAME, content, display: true }, options);
  const cli = (...args) => ask([PROGRAM, ...args, "--json"], ctx, signal);
  await report({ type: "session_start" }, ctx); // Makes this the session that is searched.
  const result = await ask([PROGRAM, "pi-command", "--", typed], ctx, signal);
  const edit = result.culprit?.edit;
  say((result.card ?? result.message) + markInTree(pi, result.culprit, ctx.sessionManager));
  if (result.revert) say(result.revert.message);
  let brief = result.brief;
  if (result.status === "found" && edit && !result.revert && !brief && ctx.hasUI) {
    const choice = await ctx.ui.select(`Edit ${edit} broke it. What next?`, [SHOW, REVERT, NOTHING]);
    if (choice === REVERT) say((await cli("revert", String(edit))).message);
    if (choice === SHOW) {
      const answer = await cli("fix-it", result.search);
      brief = answer.brief;
      if (!brief) say(answer.message);
    }
  }
  if (brief) say(brief, { triggerTurn: true, deliverAs: "followUp" });
}

export default function (pi) {
  if (!PROGRAM) {
    const handler = (_, ctx) => ctx.ui.notify(`${NAME} was not found; install it, then run /reload.`, "warning");
    return pi.registerCommand("bisect", { description: `Needs the ${NAME} program`, handler });
  }
  // When it is installed more than once, as for the user and for the project, the later copies stand down.
  const earlier = [];
  pi.events.emit(NAME, earlier);
  if (earlier.length) return;
  pi.events.on(NAME, (copies) => copies.push(NAME));

  pi.registerMcpServer?.("culprit", { command: PROGRAM, args: ["serve"], exposure: "direct", timeout: 120 });
  for (const type of ["session_start", "before_agent_start", "tool_call", "tool_result", "agent_end"]) {
    pi.on(type, async (event, ctx) => {
      if (READS.test(event.toolName)) return undefined;
      const note = await report(event, ctx);
      if (!note || type !== "tool_result") return undefined;
      return { content: [...event.content, { type: "text", text: note }], structuredContent: event.structuredContent };
    });
  }

  let search;
  pi.on("session_shutdown", () => search?.abort());
  pi.registerCommand("bisect", {
    description: 'Find the edit that broke a command: /bisect "npm test" [--from turn:3] [--revert | --fix]',
    async handler(typed, ctx) {
      if (typed.trim() === "cancel") return search?.abort();
      if (search) return ctx.ui.notify("A search is already running; /bisect cancel stops it.", "warning");
      search = new AbortController();
      const finished = bisect(pi, typed, ctx, search.signal).finally(() => (search = undefined));
      // The terminal holds back what is typed, /bisect cancel included, until a handler returns.
      if (ctx.mode !== "tui") return finished;
      finished.catch(() => {}); // A session that has ended refuses messages, and pi must outlive that.
    },
  });
}
