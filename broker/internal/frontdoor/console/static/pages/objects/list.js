// The list of one kind's objects.

import { isAdmin } from "../../api/session.js";
import { parameter } from "../../ui/address.js";
import { checkbox } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { badge, card, heading, link, linkButton, row, spacer } from "../../ui/elements.js";
import { filterBy, PagedList, searchBox } from "../../ui/list.js";
import { attributesOf, tableOf, unusual, valuesOf } from "./attributes.js";
import { isEditable } from "./changes.js";
import { settingsText } from "./display.js";
import { instanceState, rolloutCard } from "./rollout.js";
import { runButtons, runState } from "./switches.js";

/** @import {PageContext} from "../../ui/page.js" */
/** @import {Column} from "../../ui/table.js" */
/** @import {Defined, Kind} from "./kinds.js" */

const maxSettingsLength = 160;

/**
 * @param {Kind} kind
 * @param {Defined} object
 */
function settingsOf(kind, object) {
  const values = valuesOf(object);
  const attributes = attributesOf(tableOf(kind).value ?? [], kind, kind.typeOf(object));
  const set = unusual(attributes, values).filter((a) => a.name !== "description");
  const text = settingsText(set, values);
  const shown = text.length > maxSettingsLength ? `${text.slice(0, maxSettingsLength)}…` : text;
  return [values.description && h("p", {}, values.description), text && h("code", { class: "dim settings" }, shown)];
}

/**
 * @param {Kind} kind
 * @param {Defined} object
 */
const nameCell = (kind, { name, automatic, in_file, shared_in }) => [
  link(name, kind.formURL(name)),
  " ",
  automatic && badge("automatic"),
  in_file && badge("in the file"),
  shared_in && badge("shared"),
];

/**
 * @param {PageContext} context
 * @param {Kind} kind
 * @returns {(Column<Defined> | false)[]}
 */
const columns = (context, kind) => [
  { title: "Name", sort: "name", cell: (object) => nameCell(kind, object) },
  Boolean(kind.types) && { title: "Type", sort: "type", cell: ({ type = "" }) => kind.types?.[type] ?? type },
  kind.runs && { title: "State", cell: runState },
  kind.isShared && { title: `On ${context.member}`, sort: "instance", kind: "text", cell: instanceState },
  { title: "Differs from the defaults in", kind: "text", cell: (object) => settingsOf(kind, object) },
  kind.runs &&
    isAdmin() && {
      title: h("span", { class: "unseen" }, "Actions"),
      kind: "actions",
      cell: (object) => isEditable(object) && runButtons(context, kind, object),
    },
];

/**
 * @param {PageContext} context
 * @param {Kind} kind
 */
export function listPage(context, kind) {
  const showsSystem = () => Boolean(parameter("system")) || /^system/i.test(parameter("search").trim());
  /** @type {PagedList<Defined>} */
  const list = new PagedList(context, {
    path: kind.listPath,
    field: kind.field,
    noun: kind.noun,
    parameters: ["system"],
    query: () => ({ where: showsSystem() ? "" : "name nl SYSTEM.*" }),
  });
  const rollout = kind.isShared ? rolloutCard(context, kind) : undefined;
  return () => [
    heading(
      kind.isShared ? `${kind.title} of ${kind.cluster}` : kind.title,
      spacer,
      isAdmin() && linkButton(`New ${kind.noun}`, kind.listURL({ new: "yes" })),
    ),
    card(
      "",
      row(
        searchBox(`Search ${kind.noun}s`),
        checkbox("SYSTEM objects", { checked: Boolean(parameter("system")), oninput: filterBy("system") }),
      ),
      list.view({
        key: (object) => object.name,
        columns: columns(context, kind),
        ifEmpty: showsSystem() ? "There are none." : "There are none, apart from any SYSTEM objects.",
      }),
    ),
    rollout?.(),
  ];
}
