import { form, submit } from "./actions.js";
import { call, session } from "./api.js";
import { card, field, h } from "./dom.js";

/** @param {import("./types.js").PageContext} context */
export function mqsc({ main, signal }) {
  const script = h("textarea", {
    name: "script",
    rows: 5,
    spellcheck: "false",
    placeholder: "DISPLAY QLOCAL(*) WHERE(CURDEPTH GT 0)",
  });
  const output = h("div", { class: "stack", role: "log" });
  const box = form(
    async () => {
      /** @type {{commands: {text: string, line: number}[], unreadable?: string}} */
      const { commands, unreadable } = await call("POST", "mqsc/split", { body: script.value, member: "", signal });
      const run = card("");
      output.prepend(run);
      for (const { text, line } of commands) {
        /** @type {import("./types.js").MQSCResult} */
        const result = await call("POST", "mqsc", { query: { line }, body: text, signal });
        run.append(
          h("code", { class: "accent" }, text),
          h("pre", { class: result.reason ? "bad" : undefined }, result.text.join("\n")),
        );
      }
      if (unreadable) run.append(h("pre", { class: "bad" }, unreadable));
      if (!run.hasChildNodes()) run.remove();
    },
    field(`Commands for ${session.member || session.login.qmgr}`, script),
    h("div", { class: "row" }, submit("Run"), h("span", { class: "dim" }, "or Ctrl+Enter")),
  );
  script.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) box.requestSubmit();
  };
  main.append(h("h1", {}, "MQSC"), card("", box), output);
  script.focus();
}
