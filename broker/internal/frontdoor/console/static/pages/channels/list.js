import { isAdmin } from "../../api/session.js";
import { pageURL, parameter } from "../../ui/address.js";
import { checkbox, select } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { card, heading, link, nameText, note, row, spacer } from "../../ui/elements.js";
import { formatNumber, plural } from "../../ui/format.js";
import { filterBy, PagedList, searchBox } from "../../ui/list.js";
import { createLink } from "../objects/actions.js";
import { ChannelActions } from "./actions.js";
import { servesClients, stateBadge, stateOf, troubleOf, typeNames, typeOf } from "./kinds.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Page, PageContext} from "../../ui/page.js" */
/** @import {Column} from "../../ui/table.js" */

function conditions() {
  // By default, the channels that applications use are system channels.
  const withSystem =
    parameter("system") || /^system/i.test(parameter("search").trim()) || servesClients({ type: parameter("type") });
  return [!withSystem && "name nl SYSTEM.*", parameter("type") && `type=${parameter("type")}`]
    .filter(Boolean)
    .join(",");
}

/** @param {Schemas["Channel"]} channel */
function partnersOf(channel) {
  const running = channel.status.filter((instance) => instance.state === "RUNNING");
  if (servesClients(channel)) return running.length > 0 && plural(running.length, "client");
  const partners = [...new Set(channel.status.map((instance) => instance.partner).filter(Boolean))];
  if (partners.length > 3) return plural(partners.length, "queue manager");
  const address = channel.type !== "CLUSRCVR" && String(channel.attributes.connection_name ?? "");
  const text = partners.join(", ") || address;
  return text && nameText(text);
}

/**
 * @param {PageContext} context
 * @returns {(Column<Schemas["Channel"]> | false)[]}
 */
const columns = (context) => [
  { title: "Name", sort: "name", cell: ({ name }) => link(name, pageURL(["channels", name])) },
  { title: "Type", sort: "type", cell: typeOf },
  { title: "Partner", cell: partnersOf },
  {
    title: "State",
    sort: "state",
    kind: "text",
    cell: (channel) => [stateBadge(stateOf(channel), channel.waiting), troubleOf(channel) && note(troubleOf(channel))],
  },
  {
    title: "Waiting",
    sort: "-waiting",
    kind: "number",
    cell: ({ waiting }) => waiting !== undefined && formatNumber(waiting),
  },
  { title: "Per second", sort: "-rate", kind: "number", cell: ({ rate }) => rate !== undefined && formatNumber(rate) },
  isAdmin() && {
    title: h("span", { class: "unseen" }, "Actions"),
    kind: "actions",
    cell: (channel) => new ChannelActions(context, channel).everyday(),
  },
];

/** @type {Page} */
export function channelList(context) {
  /** @type {PagedList<Schemas["Channel"]>} */
  const list = new PagedList(context, {
    path: "channels",
    field: "channels",
    noun: "channel",
    parameters: ["type", "system"],
    query: () => ({ where: conditions() }),
  });
  return () => [
    heading("Channels", spacer, createLink("channels", "New channel")),
    card(
      "",
      row(
        searchBox("Search channels"),
        select([["", "All types"], ...Object.entries(typeNames)], {
          "aria-label": "Type",
          value: parameter("type"),
          oninput: filterBy("type"),
        }),
        checkbox("System channels", { checked: Boolean(parameter("system")), oninput: filterBy("system") }),
      ),
      list.view({ key: (channel) => channel.name, columns: columns(context), ifEmpty: "There are no such channels." }),
    ),
  ];
}
