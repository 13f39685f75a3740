import { path } from "../../api/client.js";
import { APIError, isTemporary } from "../../api/errors.js";
import { isAdmin, isReader, session } from "../../api/session.js";
import { readOnce } from "../../ui/live.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */

/**
 * Returns a test of whether to offer what needs a right to a queue. Only an administrator's changes are relayed. A user
 * who may not display rights is offered everything, and the queue manager decides.
 * @param {PageContext} context
 * @param {string} queue
 * @returns {(right: "PUT" | "GET") => boolean | undefined} It gives nothing until the answer has come.
 */
export function rightsTo(context, queue) {
  if (isAdmin() || !context.isLocal) return isAdmin;
  if (!isReader()) return () => true;
  const granted = readOnce(context.signal, (signal) => {
    const where = path`effective-rights/queue/${queue}/principal/${session.login.user}`;
    return /** @type {Promise<Schemas["EffectiveRights"]>} */ (context.call("GET", where, { signal }));
  });
  return (right) => (granted.error && !isTemporary(granted.error) ? false : granted.value?.rights.includes(right));
}

/**
 * @param {unknown} error
 * @param {number} reason One of IBM MQ's reason codes.
 */
export const hasReason = (error, reason) => error instanceof APIError && error.reason === reason;
