// Who has a queue open.

import { seesAll } from "../../api/session.js";
import { pageURL } from "../../ui/address.js";
import { link, nameText } from "../../ui/elements.js";
import { formatUnlessZero } from "../../ui/format.js";
import { PagedList } from "../../ui/list.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {Column} from "../../ui/table.js" */
/** @typedef {Schemas["QueueHandle"]} Handle */

/**
 * A consumer on another member has that member's name in place of a connection's id.
 * @param {Handle} handle
 */
function applicationCell({ application, connection, queue }) {
  const isMember = !/^[\dA-F]{16}$/.test(connection);
  const text = isMember ? `${application || "A consumer"} on ${connection}` : application || connection;
  if (!seesAll()) return nameText(text);
  return link(
    text,
    isMember ? pageURL(["connections"], { on: connection, queue }) : pageURL(["connections", connection]),
  );
}

/** @param {Handle} handle */
const purposes = ({ input, output, browse }) =>
  [input && "get", output && "put", browse && "browse"].filter(Boolean).join(", ");

/** @type {Column<Handle>[]} */
const columns = [
  { title: "Application", sort: "application", cell: applicationCell },
  { title: "For", sort: "-input", cell: purposes },
  { title: "User", sort: "user", cell: ({ user }) => user && nameText(user) },
  { title: "From", sort: "connection_name", cell: (row) => row.connection_name },
  { title: "Channel", sort: "channel", cell: ({ channel }) => channel && nameText(channel), minor: true },
  { title: "Holds", sort: "-uncommitted_gets", cell: (row) => formatUnlessZero(row.uncommitted_gets), kind: "number" },
  {
    title: "Uncommitted puts",
    sort: "-uncommitted_puts",
    cell: (row) => formatUnlessZero(row.uncommitted_puts),
    kind: "number",
  },
];

/**
 * @param {PageContext} context
 * @param {string} name
 */
export function handleList(context, name) {
  /** @type {PagedList<Handle>} */
  const list = new PagedList(context, {
    path: "handles",
    field: "handles",
    noun: "handle",
    sort: "application",
    query: () => ({ name }),
  });
  return () =>
    list.view({
      key: (handle) => `${handle.connection} ${purposes(handle)}`,
      columns,
      ifEmpty: `Nobody has it open on ${context.member}${seesAll() ? "" : ", or you lack the right DSP, which shows that"}.`,
    });
}
