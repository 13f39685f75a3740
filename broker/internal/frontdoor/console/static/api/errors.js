/** @import {Schemas} from "./types.js" */

/** How a queue manager refuses a path, a method or a parameter that its release lacks. */
const unknownRequest =
  /^(there is nothing at|this path takes|there is no query parameter|this request takes no query|only administration is relayed)/;

/** The queue manager has answered with an error. */
export class APIError extends Error {
  /**
   * @param {Response} response
   * @param {{error?: Schemas["Error"]}} body Some errors come with more fields, such as a move's counts.
   * @param {string} qmgr The one that was asked.
   */
  constructor(response, body, qmgr) {
    const message = body.error?.message ?? `The answer was ${response.status} ${response.statusText}.`;
    const isTooOld = unknownRequest.test(message);
    super(isTooOld ? `${qmgr} runs an earlier release of Ferry, which lacks this. Upgrade it, or use MQSC.` : message);
    this.isTooOld = isTooOld;
    this.status = response.status;
    this.headers = response.headers;
    /** IBM MQ's reason code, or 0. */
    this.reason = body.error?.reason ?? 0;
    this.body = body;
  }
}

/** No whole answer has come. If the request was for a change, that may or may not have been made. */
export class NoAnswer extends Error {}

/**
 * Whether the same request may succeed later.
 * @param {unknown} error
 */
export const isTemporary = (error) => error instanceof NoAnswer || (error instanceof APIError && error.status >= 500);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
