import { button, confirmThenRun, showToast } from "./actions.js";
import { call, isAdmin } from "./api.js";
import { badge, card, h, plural } from "./dom.js";
import { messageList } from "./messages.js";

/** @import {DeadLetterTally, PageContext} from "./types.js" */

/** @param {PageContext} context */
export function deadLetters({ main, signal }) {
  /**
   * @param {string} action
   * @param {Record<string, string | boolean>} query
   */
  async function move(action, query) {
    /** @type {DeadLetterTally} */
    const tally = await call("POST", `dead-letters/${action}`, { query });
    await letters.reload();
    const done =
      action === "retry"
        ? `${plural(tally.retried, "message")} put again.`
        : `${plural(tally.discarded, "message")} discarded.`;
    return [
      done,
      tally.failed > 0 && `${tally.failed} failed, and stay here:`,
      ...(tally.causes ?? []),
      tally.error?.message,
    ]
      .filter(Boolean)
      .join(" ");
  }
  const letters = messageList("dead-letters", signal, {
    ifEmpty: "There are no dead letters.",
    headline: ({ dead_letter: letter }) =>
      letter
        ? [
            badge(letter.reason_name ?? String(letter.reason), "warn"),
            h("b", {}, `for ${letter.queue}${letter.qmgr && "@" + letter.qmgr}`),
          ]
        : [],
    actions: ({ stored_id = "" }) =>
      isAdmin()
        ? [
            button("Retry", async () => showToast(await move("retry", { stored_id }))),
            button(
              "Discard",
              () =>
                confirmThenRun(
                  { title: "Discard this dead letter?", text: "It is deleted for good.", verb: "Discard" },
                  () => move("discard", { stored_id }),
                ),
              { class: "danger" },
            ),
          ]
        : [],
  });
  main.append(
    h(
      "div",
      { class: "row" },
      h("h1", { class: "grow" }, "Dead letters"),
      button("Refresh", letters.reload),
      isAdmin() &&
        button("Retry all", () =>
          confirmThenRun(
            {
              title: "Retry every dead letter?",
              text: "Each is put to the queue that it was meant for. Those that fail again stay here.",
              verb: "Retry all",
            },
            () => move("retry", { all: true }),
          ),
        ),
    ),
    card("", letters.element),
  );
}
