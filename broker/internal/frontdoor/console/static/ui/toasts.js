// Outcomes of actions. They outlive the page on which the action began.

import { h, redraw } from "./dom.js";

/** @type {Map<string, {failed: boolean, timer: number}>} */
const toasts = new Map();

/** Of successes, and of failures. */
const maxToasts = 3;

/** @param {string} text */
function dismiss(text) {
  clearTimeout(toasts.get(text)?.timer);
  toasts.delete(text);
  redraw();
}

/**
 * @param {string} text
 * @param {boolean} failed A failure stays until it is dismissed.
 */
export function showToast(text, failed = false) {
  dismiss(text);
  toasts.set(text, { failed, timer: failed ? 0 : setTimeout(() => dismiss(text), 8000 + 50 * text.length) });
  // A success never pushes out a failure, which may be the only word that an outcome is unknown.
  const alike = [...toasts.keys()].filter((shown) => toasts.get(shown)?.failed === failed);
  alike.slice(0, -maxToasts).forEach(dismiss);
}

export const clearToasts = () => [...toasts.keys()].forEach(dismiss);

export const toastList = () =>
  h(
    "div",
    { id: "toasts", role: "status" },
    [...toasts].map(([text, { failed }]) =>
      h(
        "div",
        { key: text, class: failed && "failed" },
        h("p", {}, text),
        h("button", { type: "button", "aria-label": "Dismiss", onclick: () => dismiss(text) }, "×"),
      ),
    ),
  );
