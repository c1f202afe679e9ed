const READS = /^(read|grep|glob|list|lsp|webfetch|websearch|todowrite|task|skill|question|culprit_.*)$/;

export const CulpritMcp = async ({ directory }) => {
  if (!PROGRAM) return {}; // A teammate has not installed it.
  const parents = new Map(); // Of subagents' sessions.
  const report = async (event, input, output = {}) =>
    READS.test(input.tool)
      ? ""
      : record({ host: "opencode", event, directory, parent: parents.get(input.sessionID), input, output });

  return {
    async config(config) {
      (config.mcp ??= {}).culprit ??= { type: "local", command: [PROGRAM, "serve"] };
      (config.command ??= {}).bisect ??= SETUP.command;
      // opencode allows every tool by default. Where the user restricts the shell, ours must not be a way round.
      const { permission } = config;
      if (permission?.bash && permission.bash !== "allow") for (const tool of SETUP.guarded) permission[tool] ??= "ask";
    },
    "chat.message": (input, output) => report("chat.message", input, output),
    "tool.execute.before": (input, output) => report("tool.execute.before", input, output),
    async "tool.execute.after"(input, output) {
      const printed = input.tool === "bash" ? output?.output : undefined;
      const result = { output: printed, metadata: { exit: output?.metadata?.exit } };
      const note = await report("tool.execute.after", input, result);
      if (note) output.output += `\n\n${note}`;
    },
    async event({ event: { type, properties } }) {
      const { info, part, sessionID } = properties ?? {};
      if (type === "session.created" && info.parentID) parents.set(info.id, parents.get(info.parentID) ?? info.parentID);
      if (type === "session.idle") await report(type, { sessionID });
      // A tool that throws fires no after-event.
      if (type === "message.part.updated" && part.state?.status === "error") {
        const { tool, callID, state } = part;
        await report("tool.error", { tool, callID, sessionID: part.sessionID, args: state.input });
      }
    },
  };
};
