/** @import {Schemas} from "./types.js" */

/** The queue manager has answered with an error. */
export class APIError extends Error {
  /**
   * @param {Response} response
   * @param {{error?: Schemas["Error"]}} body Some errors come with more fields, such as a move's counts.
   */
  constructor(response, body) {
    super(body.error?.message ?? `The answer was ${response.status} ${response.statusText}.`);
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
