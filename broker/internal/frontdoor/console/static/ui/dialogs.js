import { button, form, submit } from "./actions.js";
import { field, input, textOf } from "./controls.js";
import { h, mount } from "./dom.js";
import { row } from "./elements.js";

/** @import {Child} from "./dom.js" */

/**
 * Shows a modal dialog, and resolves when it has been closed.
 * @param {string} title
 * @param {(close: () => void) => Child} view
 * @returns {Promise<void>}
 */
export function openDialog(title, view) {
  const dialog = document.createElement("dialog");
  dialog.ariaLabel = title;
  document.body.append(dialog);
  const unmount = mount(dialog, () =>
    h(
      "div",
      { class: "stack" },
      h("h2", {}, title),
      view(() => dialog.close()),
    ),
  );
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      unmount();
      dialog.remove();
      resolve();
    };
  });
}

export const closeDialogs = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {Child} text What will happen.
 * @property {string} verb The text of the button that does it.
 * @property {string} [name] For what cannot be undone, the name that the user must type.
 * @property {() => Child} [fields] More controls, whose values the action gets.
 */

/**
 * Asks before it acts. If the action fails, the dialog stays and says why.
 * @param {Question} question
 * @param {(data: FormData) => Promise<string | void>} act It returns the outcome to show.
 */
export function confirmThenRun({ title, text, verb, name, fields }, act) {
  openDialog(title, (close) =>
    form(
      async (data) => {
        if (name && textOf(data, "confirmation") !== name) throw new Error(`That is not ${name}.`);
        const outcome = await act(data);
        close();
        return outcome;
      },
      h("p", {}, text),
      fields?.(),
      name && field(`Type ${name} to confirm`, input({ name: "confirmation", autofocus: !fields })),
      row(submit(verb), button("Cancel", close, { autofocus: !name && !fields })),
    ),
  );
}
