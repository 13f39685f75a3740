// Requests to the public API.

import { APIError, NoAnswer } from "./errors.js";
import { addMemberLogins, lacksMemberLogin, obtainMemberLogin, watchMemberLogins } from "./memberlogins.js";
import { session } from "./session.js";

/**
 * @typedef {object} Options
 * @property {Record<string, string | number | boolean | null | undefined>} [query] Blank values are left out.
 * @property {string | Blob | object} [body] An object is sent as JSON.
 * @property {Record<string, string>} [headers]
 * @property {string} [member] The queue manager to relay the request to.
 * @property {AbortSignal} [signal] It is for reads. A change goes on when the user leaves its page.
 * @property {number} [timeout] In milliseconds.
 * @property {boolean} [quiet] The page is not read again afterwards, although the method is not GET.
 * @property {boolean} [background] The user has not chosen the member, and so is not asked for a login there.
 */

/** It tells of "changed" after each change, and of "unauthenticated" when the login has ended. */
export const apiEvents = new EventTarget();

/** With these a proxy says that it has had no answer, although it may have passed the request on. */
const gatewayFailures = [502, 503, 504];

const readTimeout = 15_000;
const changeTimeout = 120_000;

/**
 * Makes a path, in which each name stays one segment: path`queues/${name}/clear`.
 * @param {TemplateStringsArray} fixed
 * @param {string[]} names
 */
export function path(fixed, ...names) {
  const dots = names.find((name) => name === "." || name === "..");
  if (dots) throw new Error(`A browser cannot put the name "${dots}" in an address. Use MQSC for this object.`);
  return String.raw(fixed, ...names.map(encodeURIComponent));
}

/**
 * Returns the answer's JSON, or nothing if it has no body.
 * @template T
 * @param {string} method
 * @param {string} path The part after /v1/.
 * @param {Options} [options]
 * @returns {Promise<T>}
 */
export async function call(method, path, options = {}) {
  const response = await request(method, path, options);
  if (response.status === 204) return /** @type {T} */ (undefined);
  return response.json().catch((cause) => noAnswer(method, options, cause));
}

/**
 * Returns a successful answer with its body unread.
 * @param {string} method
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<Response>}
 */
export async function request(method, path, options = {}) {
  const { member = "", background = false } = options;
  if (background && lacksMemberLogin(member)) throw new Error(`${member} asks for a login of its own.`);
  const hasNewerLogin = watchMemberLogins();
  const response = await send(method, path, options);
  if (response.ok) return response;
  // A proxy's error page is not JSON, and then the status has to do.
  const error = new APIError(response, await response.json().catch(() => ({})), member || session.login.qmgr);
  if (gatewayFailures.includes(error.status) && !error.body.error) return noAnswer(method, options, error);
  const wanting = response.headers.get("Ferry-Login-Wanted");
  const purpose = background ? "background" : method === "GET" ? "page" : "action";
  // A late refusal of one login says nothing of the next.
  if (wanting && (hasNewerLogin(wanting) || (await obtainMemberLogin(wanting, purpose)))) {
    return request(method, path, options);
  }
  if (response.status === 401 && !path.startsWith("login")) apiEvents.dispatchEvent(new Event("unauthenticated"));
  throw error;
}

/**
 * @param {string} method
 * @param {string} path
 * @param {Options} options
 */
async function send(method, path, options) {
  const { query = {}, body, member, signal, timeout = method === "GET" ? readTimeout : changeTimeout } = options;
  const given = Object.entries(query).flatMap(([name, value]) => ((value ?? "") === "" ? [] : [[name, String(value)]]));
  const headers = new Headers({ "Ferry-CSRF": "1", ...options.headers });
  if (member && member !== session.login.qmgr) headers.set("Ferry-Member", member);
  addMemberLogins(headers);
  try {
    return await fetch(`v1/${path}?${new URLSearchParams(given)}`, {
      method,
      headers,
      redirect: "error", // A standby redirects to another origin, which takes no requests from this page.
      body: typeof body === "object" && !(body instanceof Blob) ? JSON.stringify(body) : body,
      signal: AbortSignal.any([AbortSignal.timeout(timeout), ...(signal ? [signal] : [])]),
    });
  } catch (cause) {
    return noAnswer(method, options, cause);
  } finally {
    if (method !== "GET" && !options.quiet) apiEvents.dispatchEvent(new Event("changed"));
  }
}

/**
 * @param {string} method
 * @param {Options} options
 * @param {unknown} cause
 * @returns {never}
 */
function noAnswer(method, { signal }, cause) {
  signal?.throwIfAborted();
  const qmgr = session.login.qmgr || "The queue manager";
  throw new NoAnswer(
    method === "GET"
      ? `${qmgr} does not answer. Check that it is running.`
      : `No answer has come from ${qmgr}, so it is not known whether this was done.`,
    { cause },
  );
}

/** Returns a value for the header Idempotency-Key. Unlike randomUUID, getRandomValues works without TLS. */
export const newKey = () => `console-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;
