import { call } from "../../api/client.js";
import { session } from "../../api/session.js";
import { form, submit } from "../../ui/actions.js";
import { field } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { card, heading, row } from "../../ui/elements.js";
import { plural } from "../../ui/format.js";
import { showToast } from "../../ui/toasts.js";
import { runCard } from "./output.js";
import { Run } from "./run.js";

/** @import {Page, PageContext} from "../../ui/page.js" */

const maxRuns = 20;

/**
 * What the user has typed and run, the latest first. It outlasts the page, but not a change of user.
 * @type {{user: string, script: string, runs: Run[]}}
 */
let kept = { user: "", script: "", runs: [] };

function checkNoneIsRunning() {
  if (kept.runs.some((run) => run.isRunning)) throw new Error("A script is still running. Wait for it, or stop it.");
}

/** @param {Run} run */
async function proceed(run) {
  checkNoneIsRunning();
  await run.proceed();
  if (document.querySelector("[name=script]")) return;
  const left = run.remaining > 0 ? ` ${plural(run.remaining, "command")} did not run: see the MQSC page.` : "";
  showToast(`MQSC ran ${run.summary}.${left}`, run.failures + run.unanswered + run.remaining > 0);
}

/** @param {PageContext} context */
async function runScript(context) {
  /** @type {ConstructorParameters<typeof Run>[1]} */
  const script = await call("POST", "mqsc/split", { body: kept.script, quiet: true });
  if (script.commands.length === 0) throw new Error(script.unreadable ?? "There is no command to run.");
  checkNoneIsRunning();
  const run = new Run(context, script);
  kept.runs = [run, ...kept.runs].slice(0, maxRuns);
  await proceed(run);
}

const scriptBox = () =>
  h("textarea", {
    name: "script",
    rows: 6,
    spellcheck: "false",
    autocapitalize: "none",
    placeholder: "DISPLAY QLOCAL(*) WHERE(CURDEPTH GT 0)",
    value: kept.script,
    ref: (element) => element.focus(),
    oninput: (event) => (kept.script = event.currentTarget.value),
    onkeydown({ key, ctrlKey, metaKey, repeat, currentTarget }) {
      if (key === "Enter" && (ctrlKey || metaKey) && !repeat) currentTarget.closest("form")?.requestSubmit();
    },
  });

/** @type {Page} */
export function mqscPage(context) {
  if (kept.user !== session.login.user) kept = { user: session.login.user, script: "", runs: [] };
  return () => [
    heading("MQSC"),
    card(
      "",
      form(
        () => runScript(context),
        field(`Commands for ${context.member}`, scriptBox()),
        row(submit("Run"), h("span", { class: "dim" }, "or Ctrl+Enter")),
      ),
    ),
    kept.runs.map((run) => runCard(run, proceed)),
  ];
}
