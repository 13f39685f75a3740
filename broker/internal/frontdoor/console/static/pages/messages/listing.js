// Reads a page of a queue's messages, and the queue's state to compare it with.

import { path } from "../../api/client.js";
import { APIError, isTemporary } from "../../api/errors.js";
import { parameter } from "../../ui/address.js";
import { previewLength } from "./content.js";
import { isSearching, searchCriteria } from "./find.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */

/**
 * @typedef {object} Circumstances
 * @property {string} after The cursor at which the page begins.
 * @property {boolean} isSearch
 * @property {boolean} isOfAll All instances were asked for.
 * @property {string} [messageID] The id that was searched for.
 * @property {Schemas["Queue"]} [queue] It was read just before the messages.
 * @property {boolean} isSteady The queue was the same just after them.
 */
/** @typedef {Schemas["Page"] & Circumstances} Listing */

const pageSize = 50;

/** A selector may have to read a whole queue, and a message may have 100 MiB. */
export const slowReadTimeout = 120_000;

/**
 * The lists whose user may browse the queue, but not display it. They do not ask again, since refusals are audited.
 * @type {WeakSet<PageContext>}
 */
const refused = new WeakSet();

/**
 * Returns the queue that holds the messages: for an alias, its target. It returns nothing if that is not on this member,
 * or may not be displayed.
 * @param {PageContext} context
 * @param {string} name
 * @param {AbortSignal} signal
 * @returns {Promise<Schemas["Queue"] | undefined>}
 */
export async function readHolder(context, name, signal) {
  /** @type {(name: string) => Promise<Schemas["Queue"]>} */
  const read = (name) => context.call("GET", path`queues/${name}`, { signal });
  if (refused.has(context)) return undefined;
  try {
    const queue = await read(name);
    return queue.type === "alias" ? await read(String(queue.attributes?.target)) : queue;
  } catch (error) {
    if (!(error instanceof APIError) || isTemporary(error)) throw error;
    if (context.isLocal && error.status === 403) refused.add(context);
    return undefined;
  }
}

/**
 * @param {PageContext} context
 * @param {string} name
 * @param {AbortSignal} signal
 * @returns {Promise<Listing>}
 */
export async function readListing(context, name, signal) {
  const [after, searches] = [parameter("after"), searchCriteria()];
  const [isSearch, isOfAll] = [isSearching(), parameter("instances") === "all"];
  const query = { max: pageSize, preview: previewLength, cursor: after, all_instances: isOfAll || undefined };
  const queue = await readHolder(context, name, signal);
  /** @type {Schemas["Page"]} */
  let page = { messages: [], cursor: after };
  for (const criteria of searches) {
    if (page.messages.length === 0) page = await browse(context, name, { ...query, ...criteria }, signal);
  }
  const isSteady = !hasChanged(queue, await readHolder(context, name, signal));
  return { ...page, queue, isSteady, after, isSearch, isOfAll, messageID: searches[0].message_id };
}

/**
 * @param {PageContext} context
 * @param {string} name
 * @param {import("../../api/client.js").Options["query"]} query
 * @param {AbortSignal} signal
 * @returns {Promise<Schemas["Page"]>}
 */
const browse = (context, name, query, signal) =>
  context.call("GET", path`queues/${name}/messages`, { query, signal, timeout: slowReadTimeout });

/**
 * Whether a browse may find something else in the second state than in the first.
 * @param {Schemas["Queue"] | undefined} before
 * @param {Schemas["Queue"] | undefined} now
 */
export const hasChanged = (before, now) => contentsOf(before) !== contentsOf(now);

/** @param {Schemas["Queue"] | undefined} queue */
function contentsOf(queue) {
  const s = queue?.status;
  return JSON.stringify([s?.depth, s?.puts, s?.gets, s?.uncommitted_gets, s?.not_due, queue?.etag]);
}
