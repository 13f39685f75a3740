// What a channel's type and state mean.

import { badge } from "../../ui/elements.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Tone} from "../../ui/elements.js" */

/** @type {Record<string, string>} */
export const typeNames = {
  SDR: "sender",
  SVR: "server",
  RCVR: "receiver",
  RQSTR: "requester",
  CLUSSDR: "cluster sender",
  CLUSRCVR: "cluster receiver",
  SVRCONN: "server connection",
  AMQP: "AMQP",
};

/** @param {{type: string}} channel */
export const sends = ({ type }) => ["SDR", "SVR", "CLUSSDR"].includes(type);

/** @param {{type: string}} channel */
export const servesClients = ({ type }) => ["SVRCONN", "AMQP"].includes(type);

/**
 * A server or a requester without a CONNAME can only be called.
 * @param {Schemas["Channel"]} channel
 */
export const canCall = (channel) =>
  (sends(channel) || channel.type === "RQSTR") && Boolean(channel.automatic || channel.attributes.connection_name);

/**
 * An earlier release gives only the states of the instances.
 * @param {Schemas["Channel"]} channel
 */
export const stateOf = ({ state, status }) =>
  state ?? (status.find((one) => one.state === "RUNNING") ?? status[0])?.state ?? "INACTIVE";

/** @param {Schemas["Channel"]} channel */
export const typeOf = ({ type, automatic }) => `${automatic ? "automatic " : ""}${typeNames[type] ?? type}`;

/** @type {Record<string, Tone>} */
const tones = { RUNNING: "good", RETRYING: "bad", PAUSED: "bad", STOPPED: "bad", INACTIVE: "dim" };

/**
 * @param {string} state
 * @param {number} [waiting]
 */
export function stateBadge(state, waiting = 0) {
  const isHoldingUp = state === "INACTIVE" && waiting > 0;
  return badge(state.toLowerCase(), isHoldingUp ? "warn" : (tones[state] ?? "warn"));
}

/** @param {Schemas["Channel"]} channel */
export const messagesInDoubt = ({ status }) => status.reduce((sum, instance) => sum + instance.in_doubt, 0);

/**
 * Why messages do not move, if that is known.
 * @param {Schemas["Channel"]} channel
 */
export function troubleOf(channel) {
  const { status, state, waiting } = channel;
  const errors = new Set(status.map((instance) => instance.last_error).filter(Boolean));
  if (errors.size > 0 || state !== "INACTIVE" || !waiting) return [...errors].slice(0, 3).join("; ");
  return canCall(channel) ? "It has not been started." : "It has no CONNAME, so it waits for its partner to call.";
}
