import { path } from "../../api/client.js";
import { pageURL } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { badge, card, heading, link, nameText, note, row, spacer, tiles } from "../../ui/elements.js";
import { formatNumber, formatSize, formatTime, formatTimeOfDay } from "../../ui/format.js";
import { show } from "../../ui/live.js";
import { table } from "../../ui/table.js";
import { recentEvents } from "../events/recent.js";
import { historyCharts } from "../history/charts.js";
import { attributesCard, objectActions } from "../objects/actions.js";
import { ChannelActions } from "./actions.js";
import { messagesInDoubt, sends, servesClients, stateBadge, stateOf, troubleOf, typeOf } from "./kinds.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Live} from "../../ui/live.js" */
/** @import {Page} from "../../ui/page.js" */
/** @import {Column} from "../../ui/table.js" */

const maxInstancesShown = 100;

/** @param {Schemas["Channel"]} channel */
function figures(channel) {
  const { rate, status, attributes } = channel;
  const state = stateOf(channel);
  const waiting = channel.waiting ?? status[0]?.waiting; // An earlier release says only once the channel has run.
  const backlog = waiting === undefined ? "not known" : formatNumber(waiting);
  const queue = status[0]?.transmission_queue ?? String(attributes.transmission_queue ?? "");
  const inDoubt = messagesInDoubt(channel);
  const isRunning = state === "RUNNING";
  return tiles([
    ["State", stateBadge(state, waiting)],
    sends(channel) && [
      "Waiting",
      queue ? link(backlog, pageURL(["queues", queue])) : backlog,
      Boolean(waiting) && !isRunning && "warn",
    ],
    sends(channel) && ["In doubt", formatNumber(inDoubt), inDoubt > 0 && !isRunning && "bad"],
    rate !== undefined && ["Messages a second", formatNumber(rate)],
    servesClients(channel) && ["Clients", link("See who", pageURL(["connections"], { channel: channel.name }))],
  ]);
}

/** @param {Schemas["ChannelStatus"]} instance */
const stateCell = ({ state, substate, next_retry: retry }) => [
  stateBadge(state),
  h("span", { class: "dim" }, retry ? `again at ${formatTimeOfDay(retry)}` : substate),
];

/** @type {Column<Schemas["ChannelStatus"]>[]} */
const connectionColumns = [
  { title: "Address", cell: (one) => one.connection_name && nameText(one.connection_name) },
  { title: "State", cell: stateCell },
  { title: "TLS", cell: (one) => one.tls_protocol && [one.tls_protocol, one.tls_peer && note(one.tls_peer)] },
];

/**
 * The messages of a client are not counted.
 * @type {Column<Schemas["ChannelStatus"]>[]}
 */
const clientColumns = [
  { title: "Application", cell: (one) => one.application && nameText(one.application) },
  { title: "User", cell: (one) => one.user && nameText(one.user) },
  ...connectionColumns,
  { title: "Since", cell: (one) => one.started && formatTime(one.started) },
];

/** @type {Column<Schemas["ChannelStatus"]>[]} */
const partnerColumns = [
  { title: "Partner", cell: (one) => nameText(one.partner || "not reached") },
  ...connectionColumns,
  { title: "Messages", cell: (one) => formatNumber(one.messages), kind: "number" },
  { title: "Bytes", cell: (one) => formatSize(one.bytes), kind: "number", minor: true },
  { title: "Sequence", cell: (one) => one.sequence, kind: "number", minor: true },
  { title: "Last message", cell: (one) => one.last_message && formatTime(one.last_message) },
];

/** @param {Schemas["Channel"]} channel */
function instancesCard(channel) {
  // A stopped channel that others call has a status with no address, which is no instance.
  const status = channel.status.filter((one) => one.connection_name || one.partner);
  return card(
    "Instances",
    table({
      rows: status.slice(0, maxInstancesShown),
      key: (one) => `${one.partner} ${one.connection_name}`,
      ifEmpty: "None is running.",
      columns: servesClients(channel) ? clientColumns : partnerColumns,
    }),
    status.length > maxInstancesShown &&
      note(`These are the first ${maxInstancesShown} of ${formatNumber(status.length)}.`),
  );
}

/** @type {Page} */
export function channelPage(context) {
  const [name] = context.names;
  /** @type {Live<Schemas["Channel"]>} */
  const live = context.watch((signal) => context.call("GET", path`channels/${name}`, { signal }));
  const charts = historyCharts(context, { channel: name });
  const events = recentEvents(context, { object: name });

  /** @param {Schemas["Channel"]} channel */
  function title(channel) {
    const actions = new ChannelActions(context, channel);
    const buttons = row(actions.everyday(), actions.repairs(), objectActions(context, "channels", channel));
    return [badge(typeOf(channel)), spacer, buttons];
  }

  return () => [
    heading(nameText(name), live.value && title(live.value)),
    show(live, (channel) => [
      troubleOf(channel) && card("", h("p", { class: "bad" }, troubleOf(channel))),
      figures(channel),
      instancesCard(channel),
    ]),
    live.value && [!servesClients(live.value) && charts(), events(), attributesCard("channels", live.value)],
  ];
}
