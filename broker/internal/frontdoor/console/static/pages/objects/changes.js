// Requests that change an object. Each has a condition, so that none overwrites, revives or deletes what the user has not seen.

import { APIError } from "../../api/errors.js";
import { isAdmin } from "../../api/session.js";

/** @import {Options} from "../../api/client.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {Defined, Kind} from "./kinds.js" */

/**
 * @param {unknown} error
 * @param {number} status
 */
export const hasStatus = (error, status) => error instanceof APIError && error.status === status;

/**
 * Whether the user can change an object here. It has no tag if its queue manager's release knows no conditions.
 * @param {Defined} object
 */
export const isEditable = (object) => isAdmin() && Boolean(object.etag) && !object.automatic && !object.shared_in;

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
 * Sets some attributes of an object that exists, whatever its others are. It is safe to repeat.
 * @param {PageContext} context
 * @param {Kind} kind
 * @param {string} name
 * @param {Record<string, unknown>} attributes
 */
export async function alter(context, kind, name, attributes) {
  try {
    await context.call("PUT", kind.pathOf(name), { ...onlyIf("If-Match", "*"), body: { attributes } });
  } catch (error) {
    throw hasStatus(error, 412) ? new Error(`The ${kind.noun} ${name} has been deleted.`) : error;
  }
}
