import { button } from "../../ui/actions.js";
import { h } from "../../ui/dom.js";
import { download } from "../../ui/download.js";
import { card, note, problem, row, spacer } from "../../ui/elements.js";
import { plural } from "../../ui/format.js";

/** @import {Result, Run} from "./run.js" */

/** Of a long script, so many failures are shown, and so many of the last results. */
const maxShown = 100;

/** @param {Run} run */
function shownResults({ results }) {
  const earlierFailures = results.slice(0, -maxShown).filter((result) => result.failed);
  return [...earlierFailures.slice(0, maxShown), ...results.slice(-maxShown)];
}

/** @param {Result} result */
const resultView = ({ text, line, output, failed }) =>
  h(
    "div",
    { key: `${line} ${text}`, class: "result" },
    h("code", { class: "accent" }, text),
    h("pre", { class: failed && "bad" }, output),
  );

/** @param {Run} run */
function saveOutput({ results, member }) {
  const lines = results.map(({ line, text, output }) => `${String(line).padStart(6)} : ${text}\n${output}\n`);
  download(new Blob(lines), `${member}-mqsc.txt`);
}

/**
 * @param {Run} run
 * @param {(run: Run) => Promise<unknown>} proceed
 */
export function runCard(run, proceed) {
  const shown = shownResults(run);
  const hidden = run.results.length - shown.length;
  const canProceed = !run.isRunning && run.remaining > 0;
  return h(
    "div",
    { key: run.id },
    card(
      "",
      row(
        h("b", {}, run.isRunning ? "Running: " : "Ran ", run.summary),
        run.isRunning && h("progress", { max: run.results.length + run.remaining, value: run.results.length }),
        spacer,
        run.isRunning && button("Stop", () => run.stop()),
        canProceed && button(`Go on from line ${run.nextLine}`, () => proceed(run)),
        !run.isRunning && button("Save the output", () => saveOutput(run)),
      ),
      canProceed && problem(`${plural(run.remaining, "command")} did not run. `, run.interruption),
      run.unreadable && problem(run.unreadable),
      hidden > 0 && note(`Only failures and the last results are shown. The saved output has the other ${hidden} too.`),
      h("div", { class: "stack", role: "log" }, shown.map(resultView)),
    ),
  );
}
