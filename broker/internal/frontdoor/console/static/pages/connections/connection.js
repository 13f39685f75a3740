import { path } from "../../api/client.js";
import { APIError } from "../../api/errors.js";
import { pageURL } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { badge, card, definitionList, heading, link, note, spacer } from "../../ui/elements.js";
import { formatNumber, formatTime } from "../../ui/format.js";
import { show } from "../../ui/live.js";
import { table } from "../../ui/table.js";
import { endButton } from "./end.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Live} from "../../ui/live.js" */
/** @import {Page} from "../../ui/page.js" */

/** @param {Schemas["Connection"]} c */
const identityCard = (c) =>
  card(
    "Who it is",
    definitionList([
      ["Application", c.application],
      ["Description", c.description],
      ["User", c.user],
      ["From", c.connection_name],
      ["Protocol", c.protocol],
      ["Channel", c.channel && link(c.channel, pageURL(["channels", c.channel]))],
      ["Client id", c.client_id],
      ["Connected", c.started && formatTime(c.started)],
    ]),
  );

/** @param {Schemas["Connection"]} c */
const workCard = (c) =>
  card(
    "Unit of work",
    definitionList([
      ["State", c.unit_state.toLowerCase()],
      ["Began", c.unit_started && formatTime(c.unit_started)],
      ["Messages held", formatNumber(c.uncommitted_gets)],
      ["Uncommitted puts", formatNumber(c.uncommitted_puts)],
      ["Id", c.unit_id],
      ["XA branch", c.unit_xid],
    ]),
  );

/** @param {Schemas["ConnectionHandle"][]} handles */
const handlesCard = (handles) =>
  card(
    "What it has open",
    table({
      rows: handles,
      key: (handle) => `${handle.object} ${handle.open_options}`,
      ifEmpty: "Nothing.",
      columns: [
        {
          title: "Object",
          cell: ({ object, object_type: type }) =>
            type === "QUEUE" ? link(object, pageURL(["queues", object])) : object,
        },
        { title: "For", cell: (handle) => handle.open_options.join(", ") },
        { title: "Topic", cell: (handle) => handle.topic && h("code", {}, handle.topic) },
        { title: "State", cell: ({ state }) => badge(state.toLowerCase(), state === "ACTIVE" ? "good" : "dim") },
      ],
    }),
  );

/** @type {Page} */
export function connectionPage(context) {
  const [id] = context.names;
  /** @type {Live<Schemas["Connection"]>} */
  const live = context.watch((signal) => context.call("GET", path`connections/${id}`, { signal }));
  return () => [
    heading(`Connection ${id}`, spacer, live.value && endButton(context, live.value)),
    live.error instanceof APIError && live.error.status === 404
      ? note("This connection is not open. ", link("See the others.", pageURL(["connections"])))
      : show(live, (connection) => [
          h("div", { class: "split even" }, identityCard(connection), workCard(connection)),
          handlesCard(connection.handles),
        ]),
  ];
}
