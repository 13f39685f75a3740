// The channels between queue managers, from the statuses of those at either end.

import { pageURL } from "../../ui/address.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Tone} from "../../ui/elements.js" */
/** @import {Member} from "./members.js" */
/** @import {Status} from "./survey.js" */

/**
 * @typedef {object} Channel
 * @property {string} name
 * @property {string} qmgr The end whose status this is.
 * @property {string} from
 * @property {string} to It is an address if the sender has never reached its partner.
 * @property {boolean} hasPartner
 * @property {string} cluster
 * @property {string} state
 * @property {Tone} tone
 * @property {number | undefined} rate Messages a second. An earlier release does not say.
 * @property {number} waiting
 * @property {string} queue The transmission queue.
 */

const sendingTypes = ["SDR", "SVR", "CLUSSDR"];
const failingStates = ["RETRYING", "STOPPED", "PAUSED"];
const tonesByUrgency = ["bad", "warn", "good", "dim"];

/** @param {Channel} channel */
export const isInTrouble = (channel) => channel.tone === "bad" || channel.tone === "warn";

/** @param {Channel} channel */
export const channelURL = (channel) => pageURL(["channels", channel.name], { on: channel.qmgr });

/** @param {Channel[]} channels */
export const totalRate = (channels) => channels.reduce((sum, channel) => sum + (channel.rate ?? 0), 0);

/**
 * Senders that share a transmission queue count its messages once.
 * @param {Channel[]} channels
 */
export function totalWaiting(channels) {
  const byQueue = new Map(channels.map(({ qmgr, queue, name, waiting }) => [`${qmgr} ${queue || name}`, waiting]));
  return [...byQueue.values()].reduce((sum, waiting) => sum + waiting, 0);
}

/**
 * Lists each channel once, those in trouble first. Its sender speaks for it, unless that is not asked, or it is the
 * receiver that has trouble.
 * @param {Map<string, Status>} statuses
 * @param {Member[]} members
 * @returns {Channel[]}
 */
export function channelsOf(statuses, members) {
  const owners = ownersOfReceivers(statuses, members);
  /** @type {Map<string, Channel>} */
  const channels = new Map();
  const ends = [...statuses.values()].flatMap(({ name, channels }) =>
    withoutSpares(channels).map((end) => ({ qmgr: name, end })),
  );
  for (const { qmgr, end } of ends.filter(({ end }) => sendingTypes.includes(end.type))) {
    const address = end.connection_name ?? "";
    const partner = end.partner || (end.cluster && owners.get(end.name)) || owners.get(address);
    const to = partner || address || `The caller of ${end.name}`;
    channels.set(`${qmgr} ${end.name}`, { ...describe(qmgr, end), from: qmgr, to, hasPartner: Boolean(partner) });
  }
  for (const { qmgr, end } of ends.filter(({ end }) => !sendingTypes.includes(end.type) && end.partner)) {
    const from = end.partner ?? "";
    const receiver = { ...describe(qmgr, end), from, to: qmgr, hasPartner: true };
    const sender = channels.get(`${from} ${end.name}`);
    if (!sender) channels.set(`${from} ${end.name}`, receiver);
    else if (isInTrouble(receiver) && !isInTrouble(sender)) {
      channels.set(`${from} ${end.name}`, { ...receiver, waiting: sender.waiting });
    }
  }
  const urgency = (/** @type {Channel} */ channel) => tonesByUrgency.indexOf(channel.tone);
  return [...channels.values()].sort((a, b) => urgency(a) - urgency(b));
}

/**
 * Leaves out each inactive sender whose transmission queue another sender has, since no message waits for it.
 * @param {Schemas["ChannelStatus"][]} ends
 */
function withoutSpares(ends) {
  const served = new Set(ends.filter((end) => end.state !== "INACTIVE").map((end) => end.transmission_queue));
  return ends.filter(({ state, transmission_queue: queue }) => !(state === "INACTIVE" && queue && served.has(queue)));
}

/**
 * Names the member behind each cluster receiver's name and address, for the senders that have not reached theirs.
 * @param {Map<string, Status>} statuses
 * @param {Member[]} members
 */
function ownersOfReceivers(statuses, members) {
  const owners = new Map(members.map(({ address, name }) => [connectionName(address), name]));
  for (const { clusters } of statuses.values()) {
    for (const { name, receivers } of clusters.flatMap((cluster) => cluster.members)) {
      for (const { channel } of receivers) owners.set(channel, name);
    }
  }
  owners.delete("");
  return owners;
}

/**
 * Writes host:port as a CONNAME.
 * @param {string} address
 */
export const connectionName = (address) => address.replace(/^\[?(.*?)\]?:(\d+)$/, "$1($2)");

/**
 * @param {string} qmgr
 * @param {Schemas["ChannelStatus"]} end
 */
function describe(qmgr, end) {
  const isUnstarted = end.state === "INACTIVE" && end.waiting > 0;
  /** @type {Tone} */
  let tone = end.state === "RUNNING" ? "good" : "dim";
  // A sender that tries again passes through other states, and keeps its error meanwhile.
  const isTryingAgain = end.last_error && !["RUNNING", "INACTIVE"].includes(end.state);
  if (failingStates.includes(end.state) || isTryingAgain) tone = "bad";
  else if (isUnstarted) tone = "warn";
  return {
    name: end.name,
    qmgr,
    cluster: end.cluster ?? "",
    state: isUnstarted ? "not started" : end.state.toLowerCase(),
    tone,
    rate: end.state === "RUNNING" ? end.rate : 0,
    waiting: end.waiting,
    queue: end.transmission_queue ?? "",
  };
}
