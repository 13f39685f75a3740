// What the console says of a cluster's members.

import { call } from "../../api/client.js";
import { APIError } from "../../api/errors.js";
import { pageURL } from "../../ui/address.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Tone} from "../../ui/elements.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @typedef {Schemas["Membership"]} Member One queue manager in one cluster. */
/** @typedef {Schemas["MembershipList"]} Roster */

/**
 * Lists every member, as the header's list does.
 * @param {PageContext} context
 * @param {AbortSignal} signal
 * @returns {Promise<Roster>}
 */
export async function readRoster(context, signal) {
  try {
    return await context.call("GET", "members", { signal });
  } catch (error) {
    if (error instanceof APIError && error.isTooOld) return call("GET", "members", { signal });
    throw error;
  }
}

/** @param {Member} member */
export const isUp = (member) => member.liveness === "up";

/**
 * @param {Member} member
 * @param {string[]} silent The members that count as up, and have been asked in vain.
 * @returns {[state: string, tone: Tone]}
 */
export function stateOf(member, silent = []) {
  if (!isUp(member)) return [member.liveness === "down" ? "lost" : "not heard of", "bad"];
  if (silent.includes(member.name)) return ["no answer", "warn"];
  if (member.draining) return ["draining", "warn"];
  return member.suspended ? ["suspended", "warn"] : ["up", "good"];
}

/**
 * Whether another queue manager has the member's name, as one that replaces it has.
 * @param {Member} member
 * @param {Member[]} all
 */
export const sharesName = (member, all) => all.some(({ name, qmid }) => name === member.name && qmid !== member.qmid);

/**
 * @param {Member} member
 * @param {Member[]} all
 */
export const memberURL = (member, all) => pageURL(["members", sharesName(member, all) ? member.qmid : member.name]);

/** @param {Member[]} members */
export const oncePerQMgr = (members) => [...new Map(members.map((member) => [member.qmid, member])).values()];

/** @param {string[]} names */
export const nameClusters = (names) =>
  `${names.length === 1 ? "cluster" : "clusters"} ${new Intl.ListFormat("en").format(names)}`;
