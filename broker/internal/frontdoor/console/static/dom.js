// Elements are made only here, and strings become only text nodes.

/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children) {
    if (child || child === 0) element.append(child instanceof Node ? child : String(child));
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/**
 * @param {string} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Replaces what has changed. The keyboard's focus, and what the user has opened, stay with the same data-key.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function render(parent, ...children) {
  const fresh = fill(/** @type {HTMLElement} */ (parent.cloneNode()), {}, children);
  for (const summary of parent.querySelectorAll("details[open] > summary[data-key]"))
    withKey(fresh, summary.getAttribute("data-key") ?? "")?.parentElement?.setAttribute("open", "");
  if (fresh.isEqualNode(parent)) return;
  const key = parent.contains(document.activeElement) && document.activeElement?.getAttribute("data-key");
  const scrolled = [...parent.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
  parent.replaceChildren(...fresh.childNodes);
  parent.querySelectorAll(".scroll").forEach((box, i) => {
    box.scrollLeft = scrolled[i] ?? 0;
  });
  if (key) withKey(parent, key)?.focus({ preventScroll: true });
}

/**
 * @param {ParentNode} parent
 * @param {string} key
 * @returns {HTMLElement | null}
 */
export const withKey = (parent, key) => parent.querySelector(`[data-key="${CSS.escape(key)}"]`);

/**
 * @param {Child} title
 * @param {Child[]} children
 */
export const card = (title, ...children) => h("section", { class: "card" }, title && h("h2", {}, title), ...children);

/**
 * @param {string} text
 * @param {string} [tone]
 */
export const badge = (text, tone = "dim") => h("span", { class: `badge ${tone}` }, text);

/** @param {string} text */
export const note = (text) => h("p", { class: "dim" }, text);

/**
 * @param {string} text
 * @param {string} href
 */
export const link = (text, href) => h("a", { href, "data-key": href }, text);

/**
 * @param {string} text
 * @param {HTMLElement} control
 */
export const field = (text, control) => h("label", { class: "above grow" }, text, control);

/** @param {[label: string, value: Child, tone?: string][]} figures */
export const tiles = (figures) =>
  h(
    "div",
    { class: "tiles" },
    ...figures.map(([label, value, tone]) =>
      h("div", { class: "card" }, h("span", { class: "dim" }, label), h("b", { class: tone }, value)),
    ),
  );

/** @param {object} record */
export const definitionList = (record) =>
  h(
    "dl",
    {},
    ...Object.entries(record).flatMap(([name, value]) => [
      h("dt", {}, name),
      h("dd", {}, typeof value === "object" ? JSON.stringify(value) : String(value)),
    ]),
  );

/**
 * A column's class may be "number", and "wide" if a narrow window can do without it.
 * @template R
 * @param {R[]} rows
 * @param {string} ifEmpty
 * @param {[title: string, cell: (row: R) => Child | Child[], className?: string][]} columns
 */
export function table(rows, ifEmpty, columns) {
  if (rows.length === 0) return note(ifEmpty);
  return h(
    "div",
    { class: "scroll" },
    h(
      "table",
      {},
      h(
        "thead",
        {},
        h("tr", {}, ...columns.map(([title, , className]) => h("th", { scope: "col", class: className }, title))),
      ),
      h(
        "tbody",
        {},
        ...rows.map((row) =>
          h("tr", {}, ...columns.map(([, cell, className]) => h("td", { class: className }, ...[cell(row)].flat()))),
        ),
      ),
    ),
  );
}

/** @param {number} n */
export const formatNumber = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 });

/**
 * @param {number} n
 * @param {string} noun
 */
export const plural = (n, noun) => `${formatNumber(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} seconds */
export function formatAge(seconds) {
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86_400)} days`;
}

/** @param {string} time */
export const formatTime = (time) => new Date(time).toLocaleString("sv"); // Which writes 2026-01-31 23:59:59.
