import { messageOf } from "../../api/errors.js";
import { parameter } from "../../ui/address.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @typedef {{own: Schemas["EventPage"], events: Schemas["Event"][], gaps: string[]}} Events */

export const maxEvents = 200;
export const maxMembers = 24;

/** A member that hangs must not make the others' events stale. */
const memberTimeout = 3000;

/**
 * Reads the latest events that the address selects: this queue manager's and, with `all`, those of the other members.
 * @param {PageContext} context
 * @param {AbortSignal} signal
 * @returns {Promise<Events>}
 */
export async function readEvents(context, signal) {
  const query = { kind: parameter("kind"), object: parameter("object").trim(), max: maxEvents };
  /** @type {Schemas["EventPage"]} */
  const own = await context.call("GET", "events", { query, signal });
  if (!parameter("all")) return { own, events: own.events, gaps: [] };

  const { names, gaps } = await otherMembers(context, signal);
  const events = [...own.events];
  const add = async (/** @type {string} */ member) => {
    /** @type {Schemas["EventPage"]} */
    const page = await context.call("GET", "events", {
      query,
      signal,
      member,
      background: true,
      timeout: memberTimeout,
    });
    events.push(...page.events);
  };
  const addOrExplain = (/** @type {string} */ member) =>
    add(member).catch((error) => gaps.push(`The events of ${member} are missing: ${messageOf(error)}`));
  await Promise.all(names.map(addOrExplain));
  events.sort((a, b) => Date.parse(a.time) - Date.parse(b.time) || a.qmgr.localeCompare(b.qmgr));
  return { own, events: events.slice(-maxEvents), gaps: gaps.sort() };
}

/**
 * @param {PageContext} context
 * @param {AbortSignal} signal
 */
async function otherMembers(context, signal) {
  /** @type {Schemas["MembershipList"]} */
  const { members, incomplete = [] } = await context.call("GET", "members", { signal });
  const others = members.filter((member) => member.name !== context.member);
  const namesOf = (/** @type {typeof members} */ some) => [...new Set(some.map((member) => member.name))];
  const names = namesOf(others.filter((member) => member.liveness !== "down"));
  const lost = namesOf(others.filter((member) => member.liveness === "down"));
  const gaps = [
    incomplete.length > 0 &&
      `Members of ${incomplete.join(", ")} may be missing, since no full repository has answered.`,
    lost.length > 0 && `The events of lost members are missing: ${lost.join(", ")}.`,
    names.length > maxMembers && `Only ${maxMembers} of the other ${names.length} members are asked.`,
  ];
  return { names: names.slice(0, maxMembers), gaps: gaps.filter((gap) => gap !== false) };
}
