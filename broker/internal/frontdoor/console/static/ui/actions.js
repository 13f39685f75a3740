// Buttons and forms. Each shows that it is busy, and cannot be started again until it has ended.

import { messageOf } from "../api/errors.js";
import { h, redraw } from "./dom.js";
import { showToast } from "./toasts.js";

/** @import {Child, Props} from "./dom.js" */

let running = 0;

// An action goes on when the user moves to another page of the console, but not when the tab is closed or reloaded.
addEventListener("beforeunload", (event) => {
  if (running > 0) event.preventDefault();
});

/**
 * @param {HTMLElement} element
 * @param {() => unknown} act If it returns a string, that is shown as its outcome.
 * @param {(text: string) => void} showFailure
 */
async function run(element, act, showFailure) {
  if (element.ariaBusy === "true") return;
  element.ariaBusy = "true";
  running++;
  try {
    const outcome = await act();
    if (typeof outcome === "string" && outcome) showToast(outcome);
  } catch (error) {
    showFailure(messageOf(error));
  } finally {
    running--;
    element.ariaBusy = null;
    redraw();
  }
}

/**
 * A quick action has ended before the second half of a double click, so being busy does not guard against that.
 * @param {MouseEvent} event
 */
const isRepeatedClick = (event) => event.detail > 1;

/** @param {KeyboardEvent} event */
function ignoreHeldEnter(event) {
  if (event.repeat && event.key === "Enter" && !(event.target instanceof HTMLTextAreaElement)) event.preventDefault();
}

/**
 * @param {string} text
 * @param {() => unknown} act If it returns a string, that is shown as its outcome.
 * @param {Props} [props]
 */
export const button = (text, act, props = {}) =>
  h(
    "button",
    {
      type: "button",
      key: text,
      onkeydown: ignoreHeldEnter,
      onclick: (event) => isRepeatedClick(event) || run(event.currentTarget, act, (text) => showToast(text, true)),
      ...props,
    },
    text,
  );

/**
 * A form shows its own failure, and keeps what was typed.
 * @param {(data: FormData, form: HTMLFormElement) => unknown} act If it returns a string, that is shown as its outcome.
 * @param {Child[]} children
 */
export const form = (act, ...children) =>
  h(
    "form",
    {
      class: "stack",
      onkeydown: ignoreHeldEnter,
      onsubmit(event) {
        event.preventDefault();
        const element = event.currentTarget;
        const failure = /** @type {HTMLElement} */ (element.lastElementChild);
        const begin = () => {
          failure.textContent = "";
          return act(new FormData(element, event.submitter), element);
        };
        run(element, begin, (text) => {
          if (!element.checkVisibility()) return showToast(text, true);
          failure.textContent = text;
          failure.scrollIntoView({ block: "nearest" });
        });
      },
    },
    children,
    h("p", { class: "bad failure", role: "alert" }),
  );

/**
 * @param {string} text
 * @param {Props} [props]
 */
export const submit = (text, props = {}) =>
  h(
    "button",
    { class: "primary", onclick: (event) => isRepeatedClick(event) && event.preventDefault(), ...props },
    text,
  );
