// The page of one object: its form or, for those who cannot change it, its attributes.

import { isAdmin } from "../../api/session.js";
import { checkbox } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { badge, heading, linkButton, nameText, row, spacer } from "../../ui/elements.js";
import { show } from "../../ui/live.js";
import { attributesOf, defaultsOf, inWords, tableOf, valuesOf } from "./attributes.js";
import { isEditable } from "./changes.js";
import { deleteButton } from "./deletion.js";
import { displayCard } from "./display.js";
import { Draft } from "./draft.js";
import { attributeForm } from "./form.js";
import { notices } from "./notices.js";
import { rolloutCard } from "./rollout.js";
import { saveThenShow, update } from "./saving.js";
import { inhibitButtons, runButtons, runState } from "./switches.js";

/** @import {Live} from "../../ui/live.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {Attribute} from "./attributes.js" */
/** @import {Defined, Kind} from "./kinds.js" */
/** @import {Sheet} from "./saving.js" */

/**
 * @param {Sheet} sheet
 * @param {Defined} object
 */
function changesByOthers({ draft, attributes, start }, object) {
  if (draft.isChanged && draft.base?.type !== object.type) {
    return h("p", { class: "warn" }, `While you were editing, ${object.name} was defined again with another type.`);
  }
  const before = draft.base ? valuesOf(draft.base) : {};
  return draft.changedByOthers(attributes, object).map((a) => {
    const change = `from ${inWords(a, before[a.name] ?? "")} to ${inWords(a, start[a.name])}`;
    const fate = a.name in draft.edits ? "Saving replaces that with your value." : "Saving keeps that.";
    return h("p", { class: "warn" }, `While you were editing, ${a.keyword} was changed ${change}. ${fate}`);
  });
}

/**
 * @param {PageContext} context
 * @param {Kind} kind
 * @param {Defined} object
 * @param {Draft} draft
 */
function actions(context, kind, object, draft) {
  const remove = deleteButton(context, kind, object, () => draft.clear());
  if (isAdmin() && object.deleted) return object.type === "local" && remove;
  if (!isEditable(object) || kind.id === "qmgr") return undefined;
  return [
    runButtons(context, kind, object),
    !draft.isChanged && inhibitButtons(context, kind, object),
    linkButton("Copy", kind.listURL({ new: "yes", like: object.name })),
    remove,
  ];
}

/**
 * The fields that have not been edited follow the object.
 * @param {PageContext} context
 * @param {Kind} kind
 * @param {string} name
 */
export function objectPage(context, kind, name) {
  const draft = new Draft(context, kind, `edit ${name}`);
  /** @type {Live<Defined>} */
  const live = context.watch((signal) => context.call("GET", kind.pathOf(name), { signal }));
  const rollout = kind.isShared ? rolloutCard(context, kind) : undefined;

  /**
   * @param {Sheet} sheet
   * @param {boolean} force
   */
  async function save(sheet, force) {
    const saved = await update(sheet, name, force);
    live.value = saved.object;
    live.reread(); // A read from before the change must not come after it.
    return saved;
  }

  /**
   * @param {Attribute[]} all
   * @param {Defined} object
   */
  function formFor(all, object) {
    const start = valuesOf(object);
    const attributes = all.filter((a) => a.name in start && !a.read_only);
    /** @type {Sheet} */
    const sheet = { context, kind, draft, attributes, start, defaults: defaultsOf(attributes), object };
    const mayForce = kind.id === "queues" && draft.failure.includes("with FORCE");
    return attributeForm(sheet, {
      verb: "Save",
      save: (data) =>
        draft.isChanged ? saveThenShow(sheet, () => save(sheet, data.has("force"))) : "Nothing has been changed.",
      beforeSaving: [
        changesByOthers(sheet, object),
        mayForce && checkbox("Force the change, although the queue is in use", { name: "force" }),
      ],
    });
  }

  /** @param {Attribute[]} table */
  function body(table) {
    const attributes = (/** @type {Defined} */ object) => attributesOf(table, kind, kind.typeOf(object));
    // What has been typed stays on the screen even if the object is deleted.
    const object = draft.isChanged && (!live.value || live.value.deleted) ? draft.base : live.value;
    return [
      show(live, (current) => [notices(context, kind, current, attributes(current)), rollout?.(current)]),
      object && isEditable(object) && formFor(attributes(object), object),
      object && !isEditable(object) && !object.deleted && displayCard(kind, object, { alwaysAll: true }),
    ];
  }

  /** @param {Defined} object */
  const title = (object) => [
    badge([kind.types?.[object.type ?? ""], kind.noun].filter(Boolean).join(" ")),
    kind.runs && live.current && runState(object),
    spacer,
    row(kind.hasPage && linkButton("Show its state", kind.homeURL(name)), actions(context, kind, object, draft)),
  ];

  return () => [heading(nameText(name), live.value && title(live.value)), show(tableOf(kind), body)];
}
