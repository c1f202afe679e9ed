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
  let complaint = "";
  const show = (line) => ctx.ui.setWidget(NAME, [`bisect: ${line}`, "/bisect cancel stops it"]);
  const onErrorLine = (line) => void (parsed(line)?.message ? show(parsed(line).message) : (complaint = line));
  show("starting");
  const output = await run(argv, { cwd: ctx.cwd, onErrorLine, signal });
  ctx.ui.setWidget(NAME, undefined);
  return parsed(output) ?? { message: signal.aborted ? "The search was stopped." : `${NAME} failed: ${complaint}` };
}

async function bisect(pi, typed, ctx, signal) {
  const say = (content, options) => pi.sendMessage({ customType: NAME, content, display: true }, options);
  const cli = (...args) => ask([SETUP.program, ...args, "--json"], ctx, signal);
  await report({ type: "session_start" }, ctx); // Makes this the session that is searched.
  const result = await ask([SETUP.python, "-P", "-m", "culprit_mcp.hosts.pi_command", typed], ctx, signal);
  const { edit, position } = result.culprit ?? {};
  const inTree = position && ctx.sessionManager.getEntry(position);
  if (inTree && !ctx.sessionManager.getLabel(position)) pi.setLabel(position, `culprit: edit ${edit}`);
  const place = inTree ? `\n\nIn /tree, it is the entry labelled "${ctx.sessionManager.getLabel(position)}".` : "";
  say((result.card ?? result.message) + place);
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
  // When it is installed for both the user and the project, the second copy stands down.
  const earlier = [];
  pi.events.emit(NAME, earlier);
  if (earlier.length) return;
  pi.events.on(NAME, (copies) => copies.push(NAME));

  pi.registerMcpServer?.("culprit", { command: SETUP.program, args: ["serve"], exposure: "direct", timeout: 120 });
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
      await bisect(pi, typed, ctx, search.signal).finally(() => (search = undefined));
    },
  });
}
