// The page that creates an object: #/objects/KIND?new=yes, with `type`, or with `like` for a copy.

import { isAdmin } from "../../api/session.js";
import { pageURL, parameter } from "../../ui/address.js";
import { checkbox, input, select } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { heading, link, linkButton, nameText, note, spacer } from "../../ui/elements.js";
import { filterBy } from "../../ui/list.js";
import { readOnce, show } from "../../ui/live.js";
import { attributesOf, defaultsOf, tableOf, valuesOf } from "./attributes.js";
import { find } from "./changes.js";
import { Draft } from "./draft.js";
import { formRow, inRow } from "./fields.js";
import { attributeForm } from "./form.js";
import { olderRelease } from "./notices.js";
import { create, saveThenShow } from "./saving.js";

/** @import {Live} from "../../ui/live.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {Attribute} from "./attributes.js" */
/** @import {Defined, Kind} from "./kinds.js" */
/** @import {Sheet} from "./saving.js" */

/**
 * Reads the objects that a new one may start from: the source of a copy, or else the kind's SYSTEM default objects.
 * @param {PageContext} context
 * @param {Kind} kind
 * @param {Attribute[]} table
 * @param {AbortSignal} signal
 * @returns {Promise<Defined[]>}
 */
async function readOrigins(context, kind, table, signal) {
  const like = parameter("like");
  if (like) return [await context.call("GET", kind.pathOf(like), { signal })];
  if (kind.isShared) return [];
  const templates = new Set(table.map((a) => a.template ?? ""));
  const found = await Promise.all([...templates].map((name) => find(context, kind, name, signal)));
  return found.filter((object) => object !== undefined);
}

/** @param {Sheet} sheet */
const nameRow = ({ draft, kind }) =>
  formRow(
    "new-name",
    ["Name", h("i", {}, " required")],
    input({
      ...inRow("new-name"),
      "aria-required": true,
      value: draft.name,
      oninput: (event) => draft.setName(event.currentTarget.value),
      ref: (element) => element.focus(),
    }),
    `It cannot be changed later. Letter case counts${kind.id === "subscriptions" ? "" : ", and it may have A-Z a-z 0-9 . / _ %"}.`,
  );

/** @param {Kind} kind */
const typeRow = ({ types, typeInAddress }) =>
  types &&
  formRow(
    "new-type",
    "Type",
    select(Object.entries(types), { ...inRow("new-type"), value: typeInAddress, oninput: filterBy("type") }),
    "It decides which attributes there are, and cannot be changed later.",
  );

/**
 * @param {Kind} kind
 * @param {Defined | undefined} origin
 */
function originNote(kind, origin) {
  if (origin) return note("It starts with the values of ", link(origin.name, kind.formURL(origin.name)), ".");
  return note("It starts with the built-in defaults.");
}

/**
 * @param {PageContext} context
 * @param {Kind} kind
 */
export function newObjectPage(context, kind) {
  const like = parameter("like");
  const draft = new Draft(context, kind, `new ${like}`);
  /** @type {Live<Defined[]> | undefined} */
  let origins;
  // The table names the default objects, so they can be read only once it has come.
  const originsFor = (/** @type {Attribute[]} */ table) =>
    (origins ??= readOnce(context.signal, (signal) => readOrigins(context, kind, table, signal)));

  /**
   * @param {Attribute[]} table
   * @param {Defined[]} found
   */
  function formFor(table, found) {
    if (found.some((object) => !object.etag)) return olderRelease(context);
    const type = like ? kind.typeOf(found[0]) : kind.typeInAddress;
    const all = attributesOf(table, kind, type).filter((a) => !a.read_only);
    const origin = found.find((object) => like || (object.name === all[0].template && kind.typeOf(object) === type));
    const start = { ...defaultsOf(all), ...(origin && valuesOf(origin)) };
    /** @type {Sheet} */
    const sheet = { context, kind, draft, attributes: all, start, defaults: like ? defaultsOf(all) : start };
    const source = like || undefined;
    return [
      originNote(kind, origin),
      attributeForm(sheet, {
        verb: "Create",
        save: (data) => saveThenShow(sheet, () => create(sheet, { type, source, adopt: data.has("adopt") })),
        first: [nameRow(sheet), !like && typeRow(kind)],
        beforeSaving:
          kind.isShared &&
          checkbox("Let each host adopt its own object of this name, with any messages", { name: "adopt" }),
      }),
    ];
  }

  return () => [
    heading(
      like ? ["Copy of ", nameText(like)] : `New ${kind.noun}`,
      kind.isShared && h("span", { class: "dim" }, `in ${kind.cluster}`),
      spacer,
      linkButton(`All ${kind.noun}s`, kind.hasPage ? pageURL([kind.id]) : kind.listURL()),
    ),
    isAdmin()
      ? show(tableOf(kind), (table) => show(originsFor(table), (found) => formFor(table, found)))
      : note(`Only an administrator can create ${kind.noun}s here.`),
  ];
}
