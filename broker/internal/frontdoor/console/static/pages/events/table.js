import { pageURL } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { badge, link, nameText } from "../../ui/elements.js";
import { formatNumber, formatTime } from "../../ui/format.js";
import { table } from "../../ui/table.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Tone} from "../../ui/elements.js" */

/**
 * By kind, or else by group.
 * @type {Record<string, Tone>}
 */
const tones = {
  "queue/high": "warn",
  "queue/full": "bad",
  "channel/started": "good",
  "channel/stopped_by_user": "warn",
  "member/down": "bad",
  "member/up": "good",
  "member/joined": "good",
  "member/resumed": "good",
  "member/suspended": "warn",
  "member/removed": "warn",
  "config/reload_failed": "bad",
  "qmgr/started": "good",
  "qmgr/stopping": "warn",
  refused: "warn",
};

/** @type {Record<string, string>} */
const pagesOfGroups = { queue: "queues", channel: "channels" };

/** @param {Schemas["Event"]} event */
const groupOf = ({ kind }) => kind.split("/")[0];

/** @param {Schemas["Event"]} event */
function objectOf(event) {
  const page = pagesOfGroups[groupOf(event)];
  if (!event.object) return undefined;
  return page ? link(event.object, pageURL([page, event.object], { on: event.qmgr })) : nameText(event.object);
}

/** @param {Schemas["Event"]} event */
const textOf = ({ text, user, suppressed }) =>
  h(
    "p",
    {},
    text,
    user && h("span", { class: "dim" }, ` (${user})`),
    Boolean(suppressed) && h("span", { class: "dim" }, ` ${formatNumber(suppressed ?? 0)} like it were left out.`),
  );

/**
 * @param {Schemas["Event"][]} events The oldest first.
 * @param {{brief?: boolean, withMember?: boolean}} [look]
 */
export const eventTable = (events, { brief = false, withMember = false } = {}) =>
  table({
    rows: events.toReversed(),
    key: (event) => `${event.run} ${event.sequence}`,
    ifEmpty: "There are no such events.",
    columns: [
      { title: "When", cell: (event) => h("span", { class: "number dim" }, formatTime(event.time)) },
      withMember && { title: "On", cell: (event) => nameText(event.qmgr) },
      {
        title: "Event",
        cell: (event) => badge(event.kind.replace(/[/_]/g, " "), tones[event.kind] ?? tones[groupOf(event)]),
      },
      !brief && { title: "Object", cell: objectOf },
      { title: "What happened", cell: textOf, kind: "text" },
    ],
  });
