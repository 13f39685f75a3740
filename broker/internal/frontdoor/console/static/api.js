import { addMemberLogins, askMemberLogin, forgetMemberLogins, lacksMemberLogin } from "./memberlogin.js";

/** Who is logged in, and which other queue manager, if any, the pages are about. */
export const session = {
  /** @type {import("./types.js").Login} */
  login: { user: "", role: "", qmgr: "" },
  member: "",
};

export const isAdmin = () => session.login.role === "admin";

/** Whether the pages are about the queue manager that serves them. Puts and browses are not relayed to others. */
export const isLocal = () => session.member === "";

export class APIError extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @typedef {{query?: Record<string, string | number | boolean>, body?: string | object, member?: string, signal?: AbortSignal}} Options */

/**
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<T>}
 */
export async function call(method, path, { query = {}, body, member = session.member, signal } = {}) {
  const purpose = method !== "GET" ? "action" : member === session.member ? "page" : "background";
  if (purpose === "background" && lacksMemberLogin(member)) throw new APIError(403, `${member} wants a login.`);
  if (path === "login" && method !== "GET") forgetMemberLogins();
  const given = Object.entries(query)
    .filter(([, value]) => value !== "")
    .map(([name, value]) => [name, String(value)]);
  const headers = new Headers({ "Ferry-CSRF": "1" });
  if (member && member !== session.login.qmgr) headers.set("Ferry-Member", member);
  addMemberLogins(headers);
  // A read that hangs must show as an error, rather than leave old figures on the page.
  const limits = [...(signal ? [signal] : []), ...(method === "GET" ? [AbortSignal.timeout(15_000)] : [])];
  const response = await fetch(`v1/${path}?${new URLSearchParams(given)}`, {
    method,
    headers,
    signal: AbortSignal.any(limits),
    body: typeof body === "object" ? JSON.stringify(body) : body,
  }).catch((/** @type {Error} */ cause) => {
    throw signal?.aborted
      ? cause
      : new Error(`${session.login.qmgr || "The queue manager"} does not answer. Check that it is running.`);
  });
  const answer = response.status === 204 ? undefined : await response.json();
  if (response.ok) return answer;
  const wanting = response.headers.get("Ferry-Login-Wanted");
  if (wanting && (await askMemberLogin(wanting, session.login.user, purpose)))
    return call(method, path, { query, body, member, signal });
  if (response.status === 401 && !path.startsWith("login")) dispatchEvent(new Event("logout"));
  throw new APIError(response.status, answer.error.message);
}

/** @param {string} name */
export const queuePath = (name) => `queues/${encodeURIComponent(name)}`;

/**
 * The address of a page, for the same queue manager.
 * @param {string} page
 * @param {string} [name]
 * @param {Record<string, string>} [query]
 */
export function pageURL(page, name = "", query = {}) {
  const search = String(new URLSearchParams(isLocal() ? query : { on: session.member, ...query }));
  return `#/${page}${name && "/" + encodeURIComponent(name)}${search && "?" + search}`;
}
