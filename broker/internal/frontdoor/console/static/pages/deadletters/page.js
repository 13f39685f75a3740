import { APIError } from "../../api/errors.js";
import { isAdmin } from "../../api/session.js";
import { button } from "../../ui/actions.js";
import { go, pageURL, parameter } from "../../ui/address.js";
import { field, input, textOf } from "../../ui/controls.js";
import { confirmThenRun } from "../../ui/dialogs.js";
import { h } from "../../ui/dom.js";
import { card, heading, link, linkButton, note, spacer } from "../../ui/elements.js";
import { plural } from "../../ui/format.js";
import { show } from "../../ui/live.js";
import { filterBar, filters } from "./filters.js";
import { groupsCard } from "./groups.js";
import { LetterList } from "./letters.js";
import { otherMembers } from "./members.js";
import { DeadLetterReader, isForbidden } from "./reading.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {Reading} from "./reading.js" */

const objectNameError = 2152;

const chooseQueue = () =>
  confirmThenRun(
    {
      title: "Show another queue",
      text: "It may be a backout queue, or one to which dead letters were forwarded.",
      verb: "Show",
      fields: () => field("Queue", input({ name: "queue", required: true, autofocus: true })),
    },
    async (data) => go(pageURL(["dead-letters"], { queue: textOf(data, "queue") })),
  );

/**
 * Explains a refusal that is no mistake of the user's.
 * @param {string} member
 * @param {unknown} error
 */
function explainRefusal(member, error) {
  if (!(error instanceof APIError)) return undefined;
  if (error.reason === objectNameError && !parameter("queue")) {
    return card(
      `${member} has no dead-letter queue`,
      h("p", {}, "Without one, a persistent message that a channel cannot deliver stops the channel."),
      h(
        "p",
        {},
        isAdmin() ? ["To set one, run this in ", link("MQSC", pageURL(["mqsc"]))] : "An administrator can set one",
        ":",
      ),
      h("pre", {}, "ALTER QMGR DEADQ(SYSTEM.DEAD.LETTER.QUEUE)"),
    );
  }
  if (isForbidden(error) && parameter("queue") && !isAdmin()) {
    return card(undefined, note(`You may not browse ${parameter("queue")}, so its messages are not counted.`));
  }
  if (error.isTooOld) {
    return card(
      `${member} runs an earlier release, which cannot count dead letters`,
      h("p", {}, "Until it has been upgraded, use its own console, or this command:"),
      h("pre", {}, `ferry dlq --member ${member}`),
    );
  }
  return undefined;
}

/** @param {Schemas["DeadLetterCounts"]} counts */
const uncountedNote = ({ uncounted, at_limit }) =>
  uncounted > 0 &&
  h(
    "p",
    { class: "warn" },
    at_limit
      ? `There is no room to count ${plural(uncounted, "more message")} until some of these have been dealt with. `
      : `Still counting: ${plural(uncounted, "message")} to go. `,
    "The figures, the list and the actions cover only what has been counted.",
  );

/**
 * @param {PageContext} context
 * @param {LetterList} list
 * @param {Reading} reading
 */
function readingView(context, list, reading) {
  const { counts, isByID } = reading;
  if (isByID) return list.view(reading);
  if (counts.selected > 0) return [uncountedNote(counts), groupsCard(context, reading), list.view(reading)];
  const none =
    counts.total === 0
      ? `There are no dead letters on ${counts.queue}.`
      : `The filters select none of the ${plural(counts.total, "message")}.`;
  return uncountedNote(counts) || card(undefined, note(none));
}

/** @type {import("../../ui/page.js").Page} */
export function deadLettersPage(context) {
  const { live, previous } = new DeadLetterReader(context);
  const list = new LetterList(context, previous);
  const members = otherMembers(context);
  return () => {
    const counts = live.value?.counts;
    const refusal = explainRefusal(context.member, live.error);
    return [
      heading(
        "Dead letters",
        counts && h("span", { class: "dim" }, "on ", link(counts.queue, pageURL(["queues", counts.queue]))),
        spacer,
        parameter("queue") && linkButton("Show the dead-letter queue", pageURL(["dead-letters"])),
        button("Show another queue", chooseQueue),
      ),
      members(),
      !refusal && (counts?.total !== 0 || filters.some(parameter)) && filterBar(counts?.reasons ?? []),
      refusal ?? show(live, (reading) => readingView(context, list, reading)),
    ];
  };
}
