import { APIError } from "../../api/errors.js";
import { isAdmin, isReader } from "../../api/session.js";

/**
 * Whether to offer puts, moves and removals. A reader never may, and only an administrator's changes are relayed. For
 * any other user the queue manager decides, by its authority records.
 * @param {import("../../ui/page.js").PageContext} context
 */
export const mayChange = (context) => isAdmin() || (context.isLocal && !isReader());

/**
 * @param {unknown} error
 * @param {number} reason One of IBM MQ's reason codes.
 */
export const hasReason = (error, reason) => error instanceof APIError && error.reason === reason;
