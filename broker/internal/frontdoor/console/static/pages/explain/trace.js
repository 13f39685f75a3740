import { pageURL } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { link, note } from "../../ui/elements.js";
import { formatTime } from "../../ui/format.js";
import { table } from "../../ui/table.js";

/** @import {Schemas} from "../../api/types.js" */

/**
 * @param {Schemas["TraceEvent"][]} events
 * @param {string} ifEmpty
 */
const eventTable = (events, ifEmpty) =>
  table({
    rows: events,
    ifEmpty,
    key: (event) => `${event.time} ${event.qmgr} ${event.action}`,
    columns: [
      { title: "When", cell: (event) => formatTime(event.time) },
      {
        title: "Where",
        cell: ({ qmgr, queue }) => (queue ? link(qmgr, pageURL(["queues", queue], { on: qmgr })) : qmgr),
      },
      { title: "What", cell: (event) => event.text, kind: "text" },
    ],
  });

/** @param {Schemas["Trace"]} trace An earlier release gives no state and no gaps. */
export const traceView = ({ state, now, events, gaps = [], searched }) => [
  h("h2", {}, "Now"),
  eventTable(
    now,
    state === "gone" || state === "absent" ? "It is on no queue." : "Where it is, or went, is not known.",
  ),
  h("h2", {}, "History"),
  eventTable(events, "No queue manager that answered remembers it."),
  gaps.map((gap) => note(gap.text)),
  note(`Asked: ${searched.map(({ qmgr, error }) => (error ? `${qmgr} (${error})` : qmgr)).join(", ")}.`),
];
