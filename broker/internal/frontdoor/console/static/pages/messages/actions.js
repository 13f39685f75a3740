// Moves and removes messages. Each is named by its stored id, so only what was shown is touched, and trying again after
// a lost answer does no harm.

import { apiEvents, newKey, path } from "../../api/client.js";
import { APIError, isTemporary, messageOf } from "../../api/errors.js";
import { button } from "../../ui/actions.js";
import { checkbox, field, input, textOf } from "../../ui/controls.js";
import { confirmThenRun } from "../../ui/dialogs.js";
import { plural } from "../../ui/format.js";
import { hasReason } from "./rights.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {Message} from "./body.js" */

/**
 * @typedef {object} Chosen
 * @property {PageContext} context
 * @property {string} queue
 * @property {Message[]} messages
 * @property {() => void} whenGone It is called once none of them is left on the queue.
 */

export const noMessageAvailable = 2033;
export const objectInUse = 2042;

/** @param {Chosen} chosen */
export const messageActions = (chosen) => [
  button("Move…", () => confirmMove(chosen), { disabled: chosen.messages.length === 0 }),
  button("Remove…", () => confirmRemoval(chosen), { disabled: chosen.messages.length === 0, class: "danger" }),
];

/** @param {number} n */
const were = (n) => `${plural(n, "message")} ${n === 1 ? "was" : "were"}`;

/** @param {unknown} error */
const withAdvice = (error) => `${messageOf(error)}${isTemporary(error) ? " It is safe to try again." : ""}`;

/** @param {Chosen} chosen */
function confirmRemoval({ context, queue, messages, whenGone }) {
  const left = new Set(messages.map((message) => message.stored_id ?? ""));
  const counts = { removed: 0, absent: 0 };
  const summary = () =>
    [
      counts.removed > 0 && `${were(counts.removed)} removed from ${queue}.`,
      counts.absent > 0 && `${plural(counts.absent, "message")} had already left ${queue}.`,
    ]
      .filter(Boolean)
      .join(" ");
  const question = {
    title: `Remove ${plural(messages.length, "message")} from ${queue}?`,
    text: "What is removed is gone for good: no application gets it, and no report is sent.",
    verb: "Remove",
  };
  confirmThenRun(question, async () => {
    let refusal;
    for (const id of left) {
      try {
        counts[await remove(context, queue, id)]++;
        left.delete(id);
      } catch (error) {
        refusal = error;
        if (!hasReason(error, objectInUse)) break;
      }
    }
    // The list is read again once, not after each message.
    apiEvents.dispatchEvent(new Event("changed"));
    if (refusal) throw new Error(`${summary()} ${withAdvice(refusal)}`);
    whenGone();
    return summary();
  });
}

/**
 * @param {PageContext} context
 * @param {string} queue
 * @param {string} id
 */
async function remove(context, queue, id) {
  try {
    await context.call("DELETE", path`queues/${queue}/messages/${id}`, { quiet: true });
    return "removed";
  } catch (error) {
    if (hasReason(error, noMessageAvailable)) return "absent";
    throw error;
  }
}

/** @param {Chosen} chosen */
function confirmMove({ context, queue, messages, whenGone }) {
  const stored_id = messages.map((message) => message.stored_id).join(",");
  /** With the same key, a second try reports what the first has moved. */
  let attempt = { target: "", key: "" };
  const question = {
    title: `Move ${plural(messages.length, "message")} from ${queue}?`,
    text: "A moved message keeps its id, descriptor and properties, and is never on both queues or on neither.",
    verb: "Move",
    fields: () => moveFields(messages),
  };
  confirmThenRun(question, async (data) => {
    const to = textOf(data, "to");
    if (!to) throw new Error("Name the queue to move to.");
    const query = { to, to_qmgr: textOf(data, "to_qmgr"), strip_header: data.has("strip") || undefined, stored_id };
    if (attempt.target !== JSON.stringify(query)) attempt = { target: JSON.stringify(query), key: newKey() };
    /** @type {Promise<Schemas["Transfer"]>} */
    const answer = context.call("POST", path`queues/${queue}/move`, {
      query,
      headers: { "Idempotency-Key": attempt.key },
    });
    const counts = await answer.catch((error) => {
      const before = error instanceof APIError ? movedIn(/** @type {Schemas["Transfer"]} */ (error.body)) : 0;
      throw new Error(`${before ? `${were(before)} moved to ${to}. ` : ""}${withAdvice(error)}`);
    });
    if (!counts.held) whenGone();
    return moveSummary(counts, messages.length, to);
  });
}

/** @param {Message[]} messages */
const moveFields = (messages) => [
  field("To queue", input({ name: "to", autofocus: true })),
  field("On queue manager", input({ name: "to_qmgr" }), "Leave it blank to let the queue's name decide."),
  messages.some((message) => message.dead_letter) &&
    checkbox("Take off the dead-letter header", { name: "strip", checked: true }),
];

/** @param {Schemas["Transfer"]} counts */
const movedIn = ({ put = 0, earlier = 0 }) => put + earlier;

/**
 * @param {Schemas["Transfer"]} counts
 * @param {number} chosen
 * @param {string} to
 */
function moveSummary(counts, chosen, to) {
  const [moved, held] = [movedIn(counts), counts.held ?? 0];
  const rest = chosen - moved - held;
  return [
    `${were(moved)} moved to ${to}.`,
    held > 0 && `${were(held)} held by a consumer or a channel, and not moved.`,
    rest > 0 && `${were(rest)} not there to move: taken, moved, removed or expired.`,
  ]
    .filter(Boolean)
    .join(" ");
}
