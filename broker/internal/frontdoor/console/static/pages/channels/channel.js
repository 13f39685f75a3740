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
import { messagesInDoubt, sends, servesClients, stateBadge, troubleOf, typeOf } from "./kinds.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Live} from "../../ui/live.js" */
/** @import {Page} from "../../ui/page.js" */

const maxInstancesShown = 100;

/** @param {Schemas["Channel"]} channel */
function figures(channel) {
  const { waiting = 0, rate, state, status, attributes } = channel;
  const queue = status[0]?.transmission_queue ?? String(attributes.transmission_queue ?? "");
  const inDoubt = messagesInDoubt(channel);
  const isRunning = state === "RUNNING";
  return tiles([
    ["State", stateBadge(channel)],
    sends(channel) && [
      "Waiting",
      queue ? link(formatNumber(waiting), pageURL(["queues", queue])) : formatNumber(waiting),
      waiting > 0 && !isRunning && "warn",
    ],
    sends(channel) && ["In doubt", formatNumber(inDoubt), inDoubt > 0 && !isRunning && "bad"],
    rate !== undefined && ["Messages per second", formatNumber(rate)],
    servesClients(channel) && ["Clients", link("See who", pageURL(["connections"], { channel: channel.name }))],
  ]);
}

/** @param {Schemas["ChannelStatus"]} instance */
const stateOf = ({ state, substate, next_retry: retry }) => [
  stateBadge({ state }),
  h("span", { class: "dim" }, retry ? `again at ${formatTimeOfDay(retry)}` : substate),
];

/** @param {Schemas["Channel"]} channel */
const instancesCard = ({ status }) =>
  card(
    "Instances",
    table({
      rows: status.slice(0, maxInstancesShown),
      key: (one) => `${one.partner} ${one.connection_name}`,
      ifEmpty: "None has run since the queue manager started.",
      columns: [
        { title: "Partner", cell: (one) => nameText(one.partner || one.application || "not reached") },
        { title: "Address", cell: (one) => one.connection_name && nameText(one.connection_name) },
        { title: "State", cell: stateOf },
        { title: "TLS", cell: (one) => one.tls_protocol && [one.tls_protocol, one.tls_peer && note(one.tls_peer)] },
        { title: "Messages", cell: (one) => formatNumber(one.messages), kind: "number" },
        { title: "Bytes", cell: (one) => formatSize(one.bytes), kind: "number", minor: true },
        { title: "Sequence", cell: (one) => one.sequence, kind: "number", minor: true },
        { title: "Last message", cell: (one) => one.last_message && formatTime(one.last_message) },
      ],
    }),
    status.length > maxInstancesShown &&
      note(`These are the first ${maxInstancesShown} of ${formatNumber(status.length)}.`),
  );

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
