// Saving a form. A request may be sent again after it has worked, by the user or by the browser. Its condition then fails,
// so a failed condition is judged by what the object has become.

import { isTemporary, messageOf } from "../../api/errors.js";
import { button } from "../../ui/actions.js";
import { go } from "../../ui/address.js";
import { openDialog } from "../../ui/dialogs.js";
import { h } from "../../ui/dom.js";
import { row } from "../../ui/elements.js";
import { toJSON, valuesOf } from "./attributes.js";
import { change, find, hasStatus, onlyIf } from "./changes.js";

/** @import {Options} from "../../api/client.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {Attribute, Values} from "./attributes.js" */
/** @import {Draft} from "./draft.js" */
/** @import {Defined, Kind} from "./kinds.js" */

/**
 * A form, with all that it shows.
 * @typedef {object} Sheet
 * @property {PageContext} context
 * @property {Kind} kind
 * @property {Draft} draft
 * @property {Attribute[]} attributes None of them is read-only.
 * @property {Values} start What the attributes are without the draft.
 * @property {Values} defaults
 * @property {Defined} [object] The object that is being edited, unless it is new.
 */
/** @typedef {{object: Defined, outcome: string}} Saved */

/**
 * Returns undefined if the condition has failed.
 * @param {Sheet} sheet
 * @param {string} name
 * @param {{values: Values, type?: string, source?: string}} wanted
 * @param {Options} options
 * @returns {Promise<Defined | undefined>}
 */
async function put({ context, kind, draft, attributes }, name, { values, type, source }, options) {
  const given = attributes.filter((a) => a.name in values);
  const { hosts, ...rest } = Object.fromEntries(given.map((a) => [a.name, toJSON(a, values[a.name])]));
  try {
    const body = { name: source, type, hosts, attributes: rest };
    return await change(context, kind, "PUT", name, { ...options, body });
  } catch (error) {
    if (hasStatus(error, 412)) return undefined;
    if (isTemporary(error)) draft.noteUnanswered(values);
    throw error;
  }
}

/**
 * @param {Defined} object
 * @param {Values} values
 */
function hasValues(object, values) {
  const own = valuesOf(object);
  return Object.entries(values).every(([name, text]) => own[name] === text);
}

/**
 * Whether an object is what the form would create. Secrets cannot be compared, and a blank SUBUSER may be filled in.
 * @param {Sheet} sheet
 * @param {Defined} object
 * @param {Values} edits
 */
function isAsWanted({ attributes, start }, object, edits) {
  const wanted = { ...start, ...edits };
  const compared = attributes.filter((a) => !a.secret && (a.keyword !== "SUBUSER" || wanted[a.name]));
  return hasValues(object, Object.fromEntries(compared.map(({ name }) => [name, wanted[name]])));
}

/**
 * A new object takes its default object's values from the queue manager, so only the edits are sent. A copy sends all,
 * and names its source, which has the secrets.
 * @param {Sheet} sheet
 * @param {{type?: string, source?: string, adopt: boolean}} choices
 * @returns {Promise<Saved>}
 */
export async function create(sheet, { type, source, adopt }) {
  const { context, kind, draft } = sheet;
  const name = draft.name.trim();
  if (name === "") throw new Error(`Give the ${kind.noun} a name.`);
  const edits = draft.editsTo(sheet.attributes);
  const values = source ? { ...sheet.start, ...edits } : edits;
  const condition = onlyIf("If-None-Match", "*", { adopt: adopt || undefined });
  const created = await put(sheet, name, { values, type, source }, condition);
  if (created) return { object: created, outcome: `The ${kind.noun} ${name} has been created.` };
  const found = await find(context, kind, name);
  if (found && kind.typeOf(found) === type && isAsWanted(sheet, found, edits)) {
    return { object: found, outcome: `The ${kind.noun} ${name} is there already, just as you have described it.` };
  }
  throw new Error(
    draft.unanswered.length > 0
      ? `${name} exists, with other values than these. Your earlier try may have created it, so look at it.`
      : `${name} exists already, and has not been changed. Choose another name.`,
  );
}

/**
 * @param {Sheet} sheet
 * @param {string} name
 * @param {boolean} force
 * @returns {Promise<Saved>}
 */
export async function update(sheet, name, force) {
  const { context, kind, draft, attributes } = sheet;
  const values = draft.editsTo(attributes);
  if (Object.keys(values).length < Object.keys(draft.edits).length) {
    throw new Error(`What you have typed does not fit the type that ${name} has. Discard your changes.`);
  }
  const saved = await put(sheet, name, { values }, onlyIf("If-Match", draft.etag, { force: force || undefined }));
  if (saved) return { object: saved, outcome: `${name} has been saved.` };
  const current = await find(context, kind, name);
  if (!current?.etag) throw new Error(`${name} has been deleted meanwhile, so nothing has been saved.`);
  if (hasValues(current, values)) return { object: current, outcome: `${name} has the values that you gave.` };
  if (current.etag === draft.etag)
    throw new Error(`A change of ${name} has yet to reach ${context.member}. Try again.`);
  draft.etag = current.etag;
  const isSameType = current.type === draft.base?.type;
  if (isSameType && draft.changedByOthers(attributes, current).length === 0) return update(sheet, name, force);
  throw new Error(`${name} has been changed meanwhile, so this is not saved yet. Look at that change, and save again.`);
}

/**
 * Runs a save, and goes to the object. A failure stays in the form, unless the user has left that.
 * @param {Sheet} sheet
 * @param {() => Promise<Saved>} save
 */
export async function saveThenShow({ context, kind, draft }, save) {
  draft.failure = "";
  draft.isSaving = true;
  try {
    const { object, outcome } = await save();
    draft.clear();
    if (!context.signal.aborted) go(kind.homeURL(object.name), { replace: true });
    if (!object.warnings?.length) return outcome;
    showWarnings(outcome, object.warnings);
  } catch (error) {
    if (context.signal.aborted) throw error;
    draft.failure = messageOf(error);
  } finally {
    draft.isSaving = false;
  }
}

/**
 * @param {string} outcome
 * @param {string[]} warnings
 */
const showWarnings = (outcome, warnings) =>
  openDialog("Saved, with a warning", (close) => [
    h("p", {}, outcome),
    warnings.map((warning) => h("p", { class: "warn" }, warning)),
    row(button("Close", close)),
  ]);
