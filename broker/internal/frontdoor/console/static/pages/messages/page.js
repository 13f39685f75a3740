// One stored message: #/messages/QUEUE/STORED_ID.

import { path } from "../../api/client.js";
import { messageOf } from "../../api/errors.js";
import { seesAll } from "../../api/session.js";
import { button } from "../../ui/actions.js";
import { go, pageURL } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { badge, card, heading, link, linkButton, note, problem, row, spacer } from "../../ui/elements.js";
import { formatNumber, formatTimeOfDay } from "../../ui/format.js";
import { show } from "../../ui/live.js";
import { messageActions, noMessageAvailable, objectInUse } from "./actions.js";
import { messageContent } from "./content.js";
import { slowReadTimeout } from "./listing.js";
import { hasReason, mayChange } from "./rights.js";
import { stateBadges } from "./rows.js";
import { whyRefused } from "./unshown.js";

/** @import {Message} from "./body.js" */

/** @type {import("../../ui/page.js").Page} */
export function messagePage(context) {
  const [queue, id] = context.names;
  if (!id) return () => [heading("Message"), note("This address names no message. Open one from its queue.")];
  /** @type {(signal: AbortSignal) => Promise<Message>} */
  const read = (signal) =>
    context.call("GET", path`queues/${queue}/messages/${id}`, { signal, timeout: slowReadTimeout });
  const live = context.watch(read, { pause: Infinity });
  const list = pageURL(["queues", queue], { tab: "messages" });
  const whenGone = () => context.signal.aborted || go(list, { replace: true });
  const readAgain = button("Read again", () => live.refresh());

  /** @param {Message} message */
  const view = (message) => [
    row(
      placeOf(message),
      stateBadges(message),
      h("span", { class: "dim" }, `Read at ${formatTimeOfDay(live.readAt)}.`),
      readAgain,
      spacer,
      message.dead_letter &&
        seesAll() &&
        linkButton("Retry, forward or discard", pageURL(["dead-letters"], { queue, stored_id: id })),
      mayChange(context) && messageActions({ context, queue, messages: [message], whenGone }),
    ),
    card("", messageContent(message)),
  ];

  return () => [
    heading(["A message on ", link(queue, list)]),
    live.error && !live.value ? card("", whyAbsent(live.error, queue), row(readAgain)) : show(live, view),
  ];
}

/** @param {Message} message */
function placeOf({ place, deliver_at = "" }) {
  if (place) return h("b", {}, place === 1 ? "First in the queue." : `Place ${formatNumber(place)} in the queue.`);
  return Date.parse(deliver_at) > Date.now() && badge("not yet due", "warn");
}

/**
 * @param {unknown} error
 * @param {string} queue
 */
function whyAbsent(error, queue) {
  if (hasReason(error, noMessageAvailable)) {
    return note(`This message is not on ${queue} any more. It was taken, moved or removed, or it has expired.`);
  }
  if (hasReason(error, objectInUse)) {
    return note(
      "A consumer, a unit of work or a channel holds this message. It can be read again if they give it back.",
    );
  }
  const refusal = whyRefused(error, queue);
  return refusal ? note(refusal) : problem(messageOf(error));
}
