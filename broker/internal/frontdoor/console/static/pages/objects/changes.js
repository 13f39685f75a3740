// Requests that change an object. Each has a condition, so that none overwrites, revives or deletes what the user has not seen.

import { APIError } from "../../api/errors.js";
import { isAdmin, session } from "../../api/session.js";

/** @import {Options} from "../../api/client.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {Defined, Kind} from "./kinds.js" */

/**
 * @param {unknown} error
 * @param {number} status
 */
export const hasStatus = (error, status) => error instanceof APIError && error.status === status && !error.isTooOld;

/** Whether it is a subscription that ends with its consumer. @param {Defined} object */
export const isNonDurable = ({ type, durable }) => type === "API" && !durable;

/**
 * Whether the user can change an object here. It has no tag if its queue manager's release knows no conditions.
 * @param {Defined} object
 */
export const isEditable = (object) =>
  isAdmin() && Boolean(object.etag) && !object.automatic && !object.shared_in && !isNonDurable(object);

/**
 * Returns the options of a conditional request. A release that would ignore the header refuses the parameter.
 * @param {"If-Match" | "If-None-Match"} header
 * @param {string} tag
 * @param {Options["query"]} [query]
 * @returns {Options}
 */
export const onlyIf = (header, tag, query) => ({ headers: { [header]: tag }, query: { conditional: true, ...query } });

/**
 * Returns undefined if there is no such object.
 * @param {PageContext} context
 * @param {Kind} kind
 * @param {string} name
 * @param {AbortSignal} [signal]
 * @returns {Promise<Defined | undefined>}
 */
export async function find(context, kind, name, signal) {
  try {
    return await context.call("GET", kind.pathOf(name), { signal });
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  }
}

/**
 * A partial repository passes a change of a shared definition on to a full one, but not if it was relayed there. So the
 * queue manager that serves the console gets such a change, if it is in the cluster.
 * @param {PageContext} context
 * @param {Kind} kind
 */
async function addressee(context, { isShared, cluster }) {
  if (!isShared || context.isLocal) return context.member;
  const member = session.login.qmgr;
  /** @type {{total: number}} */
  const { total } = await context.call("GET", "clusters", { member, query: { name: cluster, fields: "name" } });
  return total > 0 ? member : context.member;
}

/**
 * @param {PageContext} context
 * @param {Kind} kind
 * @param {"PUT" | "DELETE"} method
 * @param {string} name
 * @param {Options} options
 * @returns {Promise<Defined | undefined>}
 */
export const change = async (context, kind, method, name, options) =>
  context.call(method, kind.pathOf(name), { ...options, member: await addressee(context, kind) });

/**
 * Sets some attributes of an object that exists, whatever its others are. It is safe to repeat.
 * @param {PageContext} context
 * @param {Kind} kind
 * @param {string} name
 * @param {Record<string, unknown>} attributes
 */
export async function alter(context, kind, name, attributes) {
  try {
    await change(context, kind, "PUT", name, { ...onlyIf("If-Match", "*"), body: { attributes } });
  } catch (error) {
    throw hasStatus(error, 412) ? new Error(`The ${kind.noun} ${name} has been deleted.`) : error;
  }
}
