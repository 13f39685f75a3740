// The parts from which pages are made.

import { h } from "./dom.js";

/** @import {Child} from "./dom.js" */
/** @typedef {"good" | "warn" | "bad" | "accent" | "dim"} Tone */

/** @param {Child[]} children */
export const row = (...children) => h("div", { class: "row" }, ...children);

/** @param {Child[]} children */
export const stack = (...children) => h("div", { class: "stack" }, ...children);

/** In a row, it pushes what follows to the right. */
export const spacer = h("span", { class: "spacer" });

/**
 * @param {Child} title
 * @param {Child[]} beside
 */
export const heading = (title, ...beside) => row(h("h1", {}, title), ...beside);

/**
 * @param {Child} title
 * @param {Child[]} children
 */
export const card = (title, ...children) => h("section", { class: "card" }, title && h("h2", {}, title), ...children);

/**
 * @param {string} text
 * @param {Tone} [tone]
 */
export const badge = (text, tone = "dim") => h("span", { class: `badge ${tone}` }, text);

/** @param {Child[]} text */
export const note = (...text) => h("p", { class: "dim" }, ...text);

/** @param {Child[]} text */
export const problem = (...text) => h("p", { class: "bad", role: "alert" }, ...text);

/**
 * Shows an object's name whole. A line may break after a dot or a slash, and inside a long part.
 * @param {string} name
 */
export const nameText = (name) =>
  h(
    "span",
    { class: "name" },
    name.match(/[^./_]{1,20}[./_]?|[./_]/gsu)?.map((part, i) => [i > 0 && h("wbr"), part]),
  );

/**
 * @param {Child} text
 * @param {string} href
 */
export const link = (text, href) => h("a", { href }, typeof text === "string" ? nameText(text) : text);

/**
 * A link that looks like a button.
 * @param {string} text
 * @param {string} href
 */
export const linkButton = (text, href) => h("a", { href, class: "button", key: text }, text);

/**
 * Links to the views of one page.
 * @param {[title: string, href: string, isCurrent: boolean][]} views
 */
export const tabs = (views) =>
  h(
    "nav",
    { class: "tabs", "aria-label": "Views" },
    views.map(([title, href, isCurrent]) => h("a", { href, "aria-current": isCurrent ? "page" : undefined }, title)),
  );

/** @param {([label: string, value: Child, tone?: Tone | false] | false)[]} figures */
export const tiles = (figures) =>
  h(
    "div",
    { class: "tiles" },
    figures
      .filter((figure) => figure !== false)
      .map(([label, value, tone]) =>
        h("div", { class: "card" }, h("span", { class: "dim" }, label), h("b", { class: tone }, value)),
      ),
  );

/**
 * A term that has no value is left out.
 * @param {[term: Child, value: Child][]} entries
 */
export const definitionList = (entries) =>
  h(
    "dl",
    {},
    entries.map(([term, value]) => (value || value === 0) && [h("dt", {}, term), h("dd", {}, value)]),
  );
