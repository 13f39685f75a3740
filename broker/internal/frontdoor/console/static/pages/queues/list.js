// The list of queues, in which a cluster queue is one row.

import { APIError } from "../../api/errors.js";
import { isAdmin, seesAll } from "../../api/session.js";
import { pageURL, parameter } from "../../ui/address.js";
import { checkbox, select } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { badge, card, heading, link, note, row, spacer } from "../../ui/elements.js";
import { filterBy, PagedList, searchBox } from "../../ui/list.js";
import { show } from "../../ui/live.js";
import { table } from "../../ui/table.js";
import { sparklines } from "../history/sparklines.js";
import { createLink } from "../objects/actions.js";
import { asTotal, figureColumns, stateBadges } from "./figures.js";
import { briefInstances, missedNotice } from "./instances.js";
import { destination, typeText } from "./kinds.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Child} from "../../ui/dom.js" */
/** @import {Live} from "../../ui/live.js" */
/** @import {Page, PageContext} from "../../ui/page.js" */
/** @import {Column} from "../../ui/table.js" */
/** @typedef {ReturnType<typeof asTotal>} Row */

/** @type {[value: string, text: string, where: string][]} */
const types = [
  ["", "All types", ""],
  ["local", "Local", "type=local"],
  ["cluster", "Cluster", "hosts>0"],
  ["transmission", "Transmission", "type=local,usage=xmitq"],
  ["alias", "Alias", "type=alias"],
  ["remote", "Remote", "type=remote"],
  ["model", "Model", "type=model"],
];

const fields = [
  "type,status,max_depth,hosts,incomplete,instances",
  "put,get,usage,target,target_type,remote_name,remote_queue_manager,transmission_queue",
].join();

/** Whoever searches for a system queue wants to find it. */
const withSystem = () => Boolean(parameter("system")) || /^\s*system/i.test(parameter("search"));

/**
 * A cluster queue's states are those of its instances.
 * @param {Row} queue
 */
const nameCell = (queue) => [
  link(queue.name, pageURL(["queues", queue.name])),
  " ",
  !queue.hosts && stateBadges({ ...queue.attributes, full: queue.status?.full }),
  queue.incomplete && badge("incomplete", "warn"),
  h("div", { class: "queue-detail" }, destination(queue), briefInstances(queue)),
];

/** @type {Column<Row>[]} */
const columns = [
  { title: "Name", sort: "name", cell: nameCell },
  { title: "Type", sort: "type", cell: typeText },
  ...figureColumns,
];

/**
 * The history is this queue manager's own, so it would mislead beside a total.
 * @param {Row} queue
 */
const hasHistory = ({ type, attributes, instances = [] }) => type === "local" && attributes && instances.length < 2;

/** @param {PageContext} context */
const filters = (context) =>
  row(
    searchBox("Search queues"),
    select(
      types.map(([value, text]) => [value, text]),
      { "aria-label": "Type", value: parameter("type"), oninput: filterBy("type") },
    ),
    checkbox(`Only on ${context.member}`, { checked: Boolean(parameter("local")), oninput: filterBy("local") }),
    checkbox("Empty system queues", { checked: Boolean(parameter("system")), oninput: filterBy("system") }),
  );

function ifEmpty() {
  if (parameter("type")) return "There is no queue of that type.";
  return seesAll() ? "There are no queues yet." : "There is no queue that you may display.";
}

/**
 * The list of a member whose release has no totals, and can neither sort nor page.
 * @param {PageContext} context
 * @returns {() => Child}
 */
function olderList(context) {
  const query = () => ({ search: parameter("search").trim(), system: withSystem(), order: "depth", max: 100 });
  /** @type {Live<Schemas["QueueList"]>} */
  const live = context.watch((signal) => context.call("GET", "queues", { query: query(), signal }), {
    parameters: ["search"],
  });
  return () => [
    row(searchBox("Search queues", "A part of the name")),
    note(
      `${context.member} runs an earlier release of Ferry, so these are only its own queues, and the 100 deepest at most.`,
    ),
    show(live, ({ queues }) =>
      table({ rows: queues.map(asTotal), key: ({ name }) => name, columns, ifEmpty: "There is no such queue." }),
    ),
  ];
}

/** @type {Page} */
export function queueList(context) {
  /** @type {PagedList<Row>} */
  const list = new PagedList(context, {
    path: "queue-totals",
    field: "queues",
    noun: "queue",
    sort: "-status.depth",
    parameters: ["type", "local", "system"],
    query: () => ({
      where: types.find(([value]) => value === parameter("type"))?.[2],
      local: Boolean(parameter("local")),
      system: withSystem(),
      fields,
    }),
  });
  const spark = sparklines(context, () => list.live.value?.rows.filter(hasHistory).map((q) => q.name) ?? []);
  /** @type {Column<Row>} */
  const history = { title: "Last 5 min", minor: true, cell: (queue) => hasHistory(queue) && spark(queue.name) };
  const totals = () => [
    filters(context),
    list.live.value && missedNotice(/** @type {object} */ (list.live.value.answer)),
    list.view({ key: ({ name }) => name, columns: [...columns, history], ifEmpty: ifEmpty() }),
  ];
  /** @type {(() => Child) | undefined} */
  let older;
  return () => {
    const isOlder = list.live.error instanceof APIError && list.live.error.isTooOld;
    return [
      heading("Queues", spacer, isAdmin() && createLink("queues", "New queue")),
      card("", isOlder ? (older ??= olderList(context))() : totals()),
    ];
  };
}
