// The attribute tables, and attributes' values as the texts that a form holds.

import { apiEvents, call } from "../../api/client.js";
import { readOnce } from "../../ui/live.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Live} from "../../ui/live.js" */
/** @import {Defined, Kind} from "./kinds.js" */
/** @typedef {Schemas["Attribute"]} Attribute */
/** @typedef {Record<string, string>} Values By the attributes' names. A list has a line for each item. */

/** @type {Map<string, Live<Attribute[]>>} */
const tables = new Map();
apiEvents.addEventListener("unauthenticated", () => tables.clear());

/**
 * A shared definition's hosts are edited as if they were an attribute.
 * @type {Attribute}
 */
const hosts = {
  name: "hosts",
  keyword: "HOSTS",
  label: "Hosts",
  description: "The members that make an instance. In a name, * stands for any characters, and ? for one",
  kind: "list",
  default: ["*"],
  resource: "",
  support: "honoured",
  is_name: true,
  read_only: false,
  secret: false,
  required: true,
};

/**
 * Returns a kind's table, for all its types. It comes from the queue manager that serves the console, and is read once.
 * @param {Kind} kind
 */
export function tableOf({ resource }) {
  const read = async () => {
    /** @type {{attributes: Attribute[]}} */
    const answer = await call("GET", "attributes", { query: { where: `resource=${resource}` } });
    return answer.attributes;
  };
  const table = tables.get(resource) ?? readOnce(new AbortController().signal, read);
  tables.set(resource, table);
  return table;
}

/**
 * Returns the attributes of one type. The type itself is not among them.
 * @param {Attribute[]} table
 * @param {Kind} kind
 * @param {string} [type]
 */
export function attributesOf(table, kind, type) {
  const own = table.filter((a) => (!type || a.type === type) && !(a.read_only && a.name === "type"));
  if (!kind.isShared) return own;
  return [hosts, ...own.map((a) => (a.name === "cluster" ? { ...a, default: kind.cluster } : a))];
}

/** @param {unknown} value */
const toText = (value) => (Array.isArray(value) ? value.join("\n") : String(value ?? ""));

/** @param {Attribute} attribute */
const defaultOf = (attribute) => toText(attribute.default);

/**
 * @param {Attribute[]} attributes
 * @returns {Values}
 */
export const defaultsOf = (attributes) => Object.fromEntries(attributes.map((a) => [a.name, defaultOf(a)]));

/**
 * @param {Defined} object
 * @returns {Values}
 */
export function valuesOf({ attributes, hosts }) {
  const all = Object.entries({ ...attributes, ...(hosts && { hosts }) });
  return Object.fromEntries(all.map(([name, value]) => [name, toText(value)]));
}

/**
 * Returns typed text as the queue manager would give it back.
 * @param {Attribute} attribute
 * @param {string} text
 */
export function normalize({ kind, words, is_name, secret }, text) {
  if (kind === "integer") return /^\s*\d{1,15}\s*$/.test(text) ? String(Number(text)) : text.trim().toUpperCase();
  if (kind !== "list") return is_name ? text.trim() : secret ? text : text.trimEnd();
  const items = (words ? text.toUpperCase() : text).split(words || is_name ? /[\s,]+/ : "\n");
  return items.filter((item) => item.trim()).join("\n");
}

/**
 * Returns a value for a request.
 * @param {Attribute} attribute
 * @param {string} text
 */
export const toJSON = ({ kind }, text) => (kind === "list" ? text.split("\n").filter(Boolean) : text);

/**
 * Returns a value in MQSC's words.
 * @param {Attribute} attribute
 * @param {string} text
 */
export function inWords({ kind, words = [], secret }, text) {
  if (text === "") return "blank";
  if (secret) return "********";
  return kind === "boolean" ? words[text === "true" ? 0 : 1] : text.replaceAll("\n", ", ");
}

/**
 * Returns the attributes in which an object differs from the built-in defaults.
 * @param {Attribute[]} attributes
 * @param {Values} values
 */
export const unusual = (attributes, values) =>
  attributes.filter((a) => (values[a.name] ?? defaultOf(a)) !== defaultOf(a));

const withoutEffect = ["Without effect in Ferry", "Not supported"];

/**
 * Returns the attributes under their headings. The first heading is blank, and those without effect come last.
 * @param {Attribute[]} attributes
 */
export function grouped(attributes) {
  const headingOf = (/** @type {Attribute} */ { support, group = "" }) =>
    support === "honoured" ? group : withoutEffect[support === "kept" ? 0 : 1];
  const rank = (/** @type {string} */ heading) => (heading ? withoutEffect.indexOf(heading) : -2);
  return [...Map.groupBy(attributes, headingOf)].sort(([a], [b]) => rank(a) - rank(b));
}

/**
 * @param {Attribute} attribute
 * @param {string} search
 */
export const matches = ({ label, name, keyword, group = "" }, search) =>
  `${label} ${name} ${keyword} ${group}`.toLowerCase().includes(search.trim().toLowerCase());
