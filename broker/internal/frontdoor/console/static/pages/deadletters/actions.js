// Retry, forward and discard. Each request names its messages by their stored ids or by the id of a count. So it touches none
// that the user has not seen, and repeating it does no harm.

import { NoAnswer } from "../../api/errors.js";
import { isAdmin } from "../../api/session.js";
import { button } from "../../ui/actions.js";
import { checkbox, field, input, textOf } from "../../ui/controls.js";
import { confirmThenRun } from "../../ui/dialogs.js";
import { formatNumber, plural } from "../../ui/format.js";
import { showToast } from "../../ui/toasts.js";
import { capitalized } from "./reasons.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */

/**
 * @typedef {object} Target
 * @property {number} count
 * @property {string} description It completes "Discard …", as "the 3 for ORDERS" does.
 * @property {Record<string, string>} query
 * @property {boolean} hasHeader At least one of the messages has a dead-letter header.
 * @property {() => void} [afterwards]
 */

/** The server stops when the browser gives up, and a deep queue takes minutes. */
const timeout = 3_600_000;

/**
 * @param {number} expected
 * @param {string} done
 * @param {Schemas["DeadLetterTally"]} tally
 */
function describeOutcome(expected, done, { retried, forwarded, discarded, failed, causes = [], error }) {
  const count = retried + forwarded + discarded;
  const rest = expected - count - failed;
  return [
    `${plural(count, "message")} ${done}.`,
    rest > 0 && !error && `${formatNumber(rest)} had already left the queue.`,
    failed > 0 && `${formatNumber(failed)} failed, and ${failed === 1 ? "stays" : "stay"} on the queue.`,
    ...causes.map((cause) => `${capitalized(cause)}.`),
    error && `The work stopped early: ${error.message}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/**
 * @param {PageContext} context
 * @param {Target} target
 * @param {{action: string, done: string, options?: Record<string, string | boolean>}} order
 */
async function run(context, target, { action, done, options }) {
  /** @type {Schemas["DeadLetterTally"]} */
  let tally;
  try {
    tally = await context.call("POST", `dead-letters/${action}`, { query: { ...target.query, ...options }, timeout });
  } catch (error) {
    if (error instanceof NoAnswer) error.message += " Trying again does no harm, since it covers the same messages.";
    throw error;
  }
  target.afterwards?.();
  showToast(describeOutcome(target.count, done, tally), tally.failed > 0 || Boolean(tally.error));
}

/** @param {Target} target */
const scopeOf = ({ description }) => `This covers ${description}, and nothing that arrives later.`;

/**
 * @param {PageContext} context
 * @param {Target} target
 */
const retry = (context, target) =>
  confirmThenRun(
    {
      title: `Retry ${plural(target.count, "message")}?`,
      text: `${scopeOf(target)} Each is put to its destination without its dead-letter header. One that is refused again stays here.`,
      verb: "Retry",
    },
    () => run(context, target, { action: "retry", done: "retried" }),
  );

/**
 * @param {PageContext} context
 * @param {Target} target
 */
const forward = (context, target) =>
  confirmThenRun(
    {
      title: `Forward ${plural(target.count, "message")}?`,
      text: `${scopeOf(target)} One that the other queue refuses stays here.`,
      verb: "Forward",
      fields: () => [
        field("To queue", input({ name: "to", required: true, autofocus: true })),
        field("On queue manager", input({ name: "to_qmgr" }), "If this is blank, the queue's name decides."),
        target.hasHeader && checkbox("Remove the dead-letter header", { name: "strip_header" }),
      ],
    },
    (data) => {
      const options = {
        to: textOf(data, "to"),
        to_qmgr: textOf(data, "to_qmgr"),
        strip_header: data.has("strip_header"),
      };
      return run(context, target, { action: "forward", done: `forwarded to ${options.to}`, options });
    },
  );

/**
 * @param {PageContext} context
 * @param {Target} target
 */
const discard = (context, target) =>
  confirmThenRun(
    {
      title: `Discard ${plural(target.count, "message")}?`,
      text: `${scopeOf(target)} A message that is discarded cannot be brought back.`,
      verb: "Discard",
      name: target.count > 1 ? String(target.count) : undefined,
    },
    () => run(context, target, { action: "discard", done: "discarded" }),
  );

/**
 * @param {PageContext} context
 * @param {Target} target
 * @param {string} [suffix] It follows each button's verb.
 */
export function actionButtons(context, target, suffix = "") {
  /**
   * @param {string} verb
   * @param {typeof retry} ask
   */
  const offer = (verb, ask) =>
    button(verb + suffix, () => ask(context, target), {
      key: verb,
      class: ask === discard && "danger",
      "aria-label": suffix ? undefined : `${verb} ${target.description}`,
    });
  return isAdmin() && [target.hasHeader && offer("Retry", retry), offer("Forward", forward), offer("Discard", discard)];
}
