// Deleting an object, after saying what becomes of its messages.

import { APIError } from "../../api/errors.js";
import { button, form, submit } from "../../ui/actions.js";
import { currentAddress, go, pageURL } from "../../ui/address.js";
import { checkbox, field, input, textOf } from "../../ui/controls.js";
import { openDialog } from "../../ui/dialogs.js";
import { h } from "../../ui/dom.js";
import { note, row } from "../../ui/elements.js";
import { watch } from "../../ui/live.js";
import { change, find, hasStatus, onlyIf } from "./changes.js";
import { consequenceOf } from "./consequences.js";

/** @import {PageContext} from "../../ui/page.js" */
/** @import {Consequence} from "./consequences.js" */
/** @import {Defined, Kind} from "./kinds.js" */

const queueNotEmpty = 2055;

/**
 * Without `purge`, the queue manager refuses a deletion that would discard a message.
 * @param {PageContext} context
 * @param {Kind} kind
 * @param {Defined} object
 * @param {boolean} purge
 */
async function remove(context, kind, { name, etag }, purge) {
  const query = kind.id === "subscriptions" ? { if_empty: !purge } : { purge: purge || undefined };
  // A shared definition that has been deleted has no tag. Its instances can be purged as long as it stays so.
  const options = etag ? onlyIf("If-Match", etag, query) : onlyIf("If-None-Match", "*", query);
  try {
    await change(context, kind, "DELETE", name, options);
    return `The ${kind.noun} ${name} has been deleted.`;
  } catch (cause) {
    const hasMessages = !purge && cause instanceof APIError && cause.reason === queueNotEmpty;
    if (!hasMessages && !hasStatus(cause, 404) && !hasStatus(cause, 412)) throw cause;
    const current = await find(context, kind, name);
    if (!current || (current.deleted && etag)) return `The ${kind.noun} ${name} no longer exists.`;
    if (hasMessages && consequenceOf(kind, current).purge) {
      throw new Error(`${name} is not deleted, since that would discard messages.`, { cause });
    }
    if (!hasStatus(cause, 412)) throw cause;
    throw new Error(`${name} has been changed or defined again, and is not deleted. Cancel, and look at it.`, {
      cause,
    });
  }
}

/**
 * The dialog follows the object's depth. The deletion is of the definition that was shown when it opened.
 * @param {PageContext} context
 * @param {Kind} kind
 * @param {Defined} object
 * @param {() => void} [onDeleted]
 */
async function askToDelete(context, kind, object, onDeleted) {
  const { name } = object;
  const closed = new AbortController();
  const live = watch(closed.signal, (signal) => find(context, kind, name, signal));
  await openDialog(`Delete the ${kind.noun} ${name}?`, (close) => {
    // A shared definition's tombstone counts as gone, or else a repeat would demand that the messages be discarded.
    const isGone = live.readAt > 0 && !live.error && (!live.value || (live.value.deleted && !object.deleted));
    /** @type {Consequence} */
    const { text, purge, needsPurge, isGrave } = isGone
      ? { text: "It has gone already." }
      : consequenceOf(kind, live.value ?? object);
    const act = async (/** @type {FormData} */ data) => {
      if (needsPurge && !data.has("purge")) throw new Error("To delete it, choose to discard its messages.");
      if (isGrave && textOf(data, "confirmation") !== name.trim()) throw new Error(`Type ${name} to confirm.`);
      const outcome = await remove(context, kind, object, data.has("purge"));
      close();
      onDeleted?.();
      if (!context.signal.aborted) leave(context, kind, name);
      return outcome;
    };
    return form(
      act,
      h("p", {}, text),
      live.isStale && h("p", { class: "warn" }, "That may have changed, since the queue manager does not answer."),
      object.in_file && note("The configuration file has it too, so ferry reload --force would define it again."),
      purge && checkbox(purge, { name: "purge" }),
      isGrave && field(`Type ${name} to confirm`, input({ name: "confirmation" })),
      row(submit("Delete"), button("Cancel", close, { autofocus: !isGrave })),
    );
  });
  closed.abort();
}

/**
 * Goes to the list, if the page is about the object that has been deleted.
 * @param {PageContext} context
 * @param {Kind} kind
 * @param {string} name
 */
function leave(context, kind, name) {
  const page = kind.hasPage ? kind.id : currentAddress().page;
  if (context.names.includes(name)) go(page === "objects" ? kind.listURL() : pageURL([page]), { replace: true });
}

/**
 * @param {PageContext} context
 * @param {Kind} kind
 * @param {Defined} object
 * @param {() => void} [onDeleted]
 */
export const deleteButton = (context, kind, object, onDeleted) =>
  button(object.deleted ? "Purge…" : "Delete…", () => void askToDelete(context, kind, object, onDeleted), {
    class: "danger",
  });
