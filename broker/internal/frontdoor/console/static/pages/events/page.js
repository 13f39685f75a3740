import { isAdmin } from "../../api/session.js";
import { button } from "../../ui/actions.js";
import { parameter } from "../../ui/address.js";
import { checkbox, input, select } from "../../ui/controls.js";
import { confirmThenRun } from "../../ui/dialogs.js";
import { h } from "../../ui/dom.js";
import { card, heading, note, row } from "../../ui/elements.js";
import { filterBy } from "../../ui/list.js";
import { show } from "../../ui/live.js";
import { maxEvents, readEvents } from "./read.js";
import { eventTable } from "./table.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Page, PageContext} from "../../ui/page.js" */

/** @type {[string, string][]} */
const groups = [
  ["", "All kinds"],
  ["queue", "Queue depths"],
  ["channel", "Channels"],
  ["member", "Members"],
  ["refused", "Refusals"],
  ["config", "Changes of definitions"],
  ["command", "Commands"],
  ["qmgr", "Starts and stops"],
];

const filters = () =>
  row(
    input({
      type: "search",
      class: "grow",
      "aria-label": "Object",
      placeholder: "An object's name, or its start and *",
      value: parameter("object"),
      oninput: filterBy("object"),
    }),
    select(groups, { "aria-label": "Kind", value: parameter("kind"), oninput: filterBy("kind") }),
    checkbox("All members", { checked: Boolean(parameter("all")), oninput: filterBy("all") }),
  );

/**
 * @param {PageContext} context
 * @param {string} command
 */
const confirmTurningOn = (context, command) =>
  confirmThenRun(
    {
      title: `Turn these events on for ${context.member}?`,
      text: ["This runs ", h("code", {}, command)],
      verb: "Turn on",
    },
    async () => {
      /** @type {Schemas["MQSCResult"]} */
      const { reason, text } = await context.call("POST", "mqsc", { body: command });
      if (reason !== 0) throw new Error(text.join(" "));
      return "The events are on.";
    },
  );

/** @param {string[]} kinds */
const nameGroups = (kinds) =>
  groups
    .filter(([group]) => kinds.some((kind) => kind.startsWith(`${group}/`)))
    .map(([, name]) => name.toLowerCase())
    .join(", ");

/**
 * @param {PageContext} context
 * @param {Schemas["EventPage"]} page
 */
const switchedOff = (context, { off, turn_on: command }) =>
  off.length > 0 &&
  row(
    h(
      "p",
      { class: "dim grow" },
      `These kinds are switched off on ${context.member}, wholly or in part: ${nameGroups(off)}.`,
    ),
    isAdmin() && command && button("Turn them on", () => confirmTurningOn(context, command)),
  );

/** @type {Page} */
export function eventsPage(context) {
  const live = context.watch((signal) => readEvents(context, signal), { parameters: ["kind", "object", "all"] });
  return () => [
    heading("Events"),
    card(
      "",
      filters(),
      show(live, ({ own, events, gaps }) => [
        switchedOff(context, own),
        gaps.map((gap) => h("p", { class: "warn" }, gap)),
        eventTable(events, { withMember: Boolean(parameter("all")) }),
        events.length === maxEvents &&
          note(`These are the latest ${maxEvents}. Choose a kind or an object for earlier ones.`),
      ]),
    ),
  ];
}
