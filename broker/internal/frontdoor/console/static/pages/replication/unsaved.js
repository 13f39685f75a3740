// What the user would lose if the console left this page by itself.

import { currentAddress } from "../../ui/address.js";

/** @type {WeakSet<EventTarget>} */
const edited = new WeakSet();
addEventListener("input", ({ target }) => target && edited.add(target), true);

/**
 * A search or a filter is in the address, which goes along. A tick outside a form only selects a row.
 * @param {Element} control
 */
function holdsInput(control) {
  const { value, form } = /** @type {HTMLInputElement} */ (control);
  if (!edited.has(control) || value === "") return false;
  if (!form && control.matches("select, [type=checkbox], [type=radio]")) return false;
  return ![...currentAddress().query.values()].some((kept) => kept.trim() === value.trim());
}

/** An action that is under way objects to this event, as it does to closing the tab. */
const isActing = () => !dispatchEvent(new Event("beforeunload", { cancelable: true }));

/** A failure that is shown may be that of an action whose outcome is unknown, so the user must see it. */
export const hasUnsavedWork = () =>
  isActing() ||
  document.querySelector("dialog[open], .failure:not(:empty), #toasts .failed") !== null ||
  [...document.querySelectorAll("main :is(input, select, textarea)")].some(holdsInput);
