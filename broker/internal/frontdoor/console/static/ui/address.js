// Each view has an address: #/PAGE/NAME…?QUERY. The parameter `on` names the queue manager, if that is another one.

import { session } from "../api/session.js";

/** @typedef {Record<string, string | number | false | null | undefined>} Query A blank value is left out. */

export function currentAddress() {
  const [, path = "", search = ""] = /^#\/([^?]*)\??(.*)/s.exec(location.hash) ?? [];
  // Unlike decodeURIComponent, URLSearchParams does not throw for a stray percent sign.
  const decode = (/** @type {string} */ part) =>
    new URLSearchParams(`n=${part.replace(/[+&]/g, encodeURIComponent)}`).get("n") ?? "";
  const [page, ...names] = path.split("/").map(decode);
  const query = new URLSearchParams(search);
  return { page, names: names.filter(Boolean), query, member: query.get("on") || session.login.qmgr };
}

/**
 * Returns the address of a page. It is for the same queue manager as this one, unless the query has `on`.
 * @param {string[]} segments The page, and then any names.
 * @param {Query} [query]
 */
export function pageURL(segments, query = {}) {
  const { on = currentAddress().member, ...rest } = query;
  const given = Object.entries({ on: on !== session.login.qmgr && on, ...rest }).flatMap(([name, value]) =>
    value || value === 0 ? [[name, String(value)]] : [],
  );
  const search = String(new URLSearchParams(given));
  return `#/${segments.map(encodeURIComponent).join("/")}${search && `?${search}`}`;
}

/**
 * Returns this page's address with some parameters changed.
 * @param {Query} changes
 */
export function withQuery(changes) {
  const { page, names, query } = currentAddress();
  return pageURL([page, ...names], { ...Object.fromEntries(query), ...changes });
}

/**
 * Returns one of this page's parameters, or "".
 * @param {string} name
 */
export const parameter = (name) => currentAddress().query.get(name) ?? "";

/**
 * @param {string} address
 * @param {{replace?: boolean}} [options] With `replace`, Back skips the present address. That suits typing.
 */
export function go(address, { replace = false } = {}) {
  if (address === location.hash) return;
  if (replace) history.replaceState(history.state, "", address);
  else history.pushState(null, "", address);
  dispatchEvent(new Event("hashchange"));
}
