import { pageURL, parameter } from "../../ui/address.js";
import { checkbox, input } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { card, heading, link, nameText, row } from "../../ui/elements.js";
import { formatTime, formatUnlessZero } from "../../ui/format.js";
import { filterBy, PagedList, searchBox } from "../../ui/list.js";
import { endButton } from "./end.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Page, PageContext} from "../../ui/page.js" */
/** @import {Column} from "../../ui/table.js" */

const maxQueuesShown = 3;

/** @param {string} text */
const quoted = (text) => `'${text.replaceAll("'", "''")}'`;

function conditions() {
  const queue = parameter("queue").trim();
  const channel = parameter("channel");
  return [
    queue && `handles.object=${quoted(queue)}`,
    channel && `channel=${quoted(channel)}`,
    !parameter("system") && !queue && !channel && "type=USER",
  ]
    .filter(Boolean)
    .join(",");
}

/** @param {Schemas["Connection"]} connection */
function openQueues({ handles }) {
  const names = [...new Set(handles.filter((handle) => handle.object_type === "QUEUE").map((handle) => handle.object))];
  return [
    names.slice(0, maxQueuesShown).map((name, i) => [i > 0 && ", ", link(name, pageURL(["queues", name]))]),
    names.length > maxQueuesShown && ` and ${names.length - maxQueuesShown} more`,
  ];
}

/**
 * @param {PageContext} context
 * @returns {Column<Schemas["Connection"]>[]}
 */
const columns = (context) => [
  {
    title: "Application",
    sort: "application",
    cell: ({ application, id }) => link(application || id, pageURL(["connections", id])),
  },
  { title: "User", sort: "user", cell: ({ user }) => user && nameText(user) },
  { title: "From", sort: "connection_name", cell: (row) => row.connection_name },
  { title: "Protocol", sort: "protocol", cell: (row) => row.protocol, minor: true },
  { title: "Queues", cell: openQueues },
  { title: "Holds", sort: "-uncommitted_gets", cell: (row) => formatUnlessZero(row.uncommitted_gets), kind: "number" },
  {
    title: "Uncommitted puts",
    sort: "-uncommitted_puts",
    cell: (row) => formatUnlessZero(row.uncommitted_puts),
    kind: "number",
  },
  { title: "Since", sort: "-started", cell: ({ started }) => started && formatTime(started), minor: true },
  { title: h("span", { class: "unseen" }, "Actions"), cell: (row) => endButton(context, row), kind: "actions" },
];

/** @type {Page} */
export function connectionList(context) {
  /** @type {PagedList<Schemas["Connection"]>} */
  const list = new PagedList(context, {
    path: "connections",
    field: "connections",
    noun: "connection",
    sort: "application",
    parameters: ["queue", "channel", "system"],
    query: () => ({ where: conditions() }),
  });
  return () => [
    heading(
      "Connections",
      parameter("channel") && ["through ", link(parameter("channel"), pageURL(["channels", parameter("channel")]))],
    ),
    card(
      "",
      row(
        searchBox("Search connections", "An application, user, address or id"),
        input({
          "aria-label": "Queue",
          placeholder: "Has this queue open",
          value: parameter("queue"),
          oninput: filterBy("queue"),
        }),
        checkbox("The queue manager's own", { checked: Boolean(parameter("system")), oninput: filterBy("system") }),
      ),
      list.view({ key: (row) => row.id, columns: columns(context), ifEmpty: "No such application is connected." }),
    ),
  ];
}
