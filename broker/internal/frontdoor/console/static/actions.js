import { h, withKey } from "./dom.js";

const errorBanner = /** @type {HTMLElement} */ (document.getElementById("errors"));
const toast = /** @type {HTMLElement} */ (document.getElementById("toast"));
let toastTimer = 0;

/**
 * Why each of the page's loops is failing.
 * @type {Map<object, string>}
 */
const failures = new Map();

/**
 * @param {object} source
 * @param {string} text
 */
function reportFailure(source, text) {
  if (text) failures.set(source, text);
  else failures.delete(source);
  const all = [...new Set(failures.values())].join(" ");
  if (errorBanner.textContent !== all) errorBanner.textContent = all;
  errorBanner.hidden = all === "";
}

/** @param {unknown} error */
const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} text */
export function showToast(text) {
  toast.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(
    () => {
      toast.textContent = "";
    },
    4000 + 50 * text.length,
  );
}

/**
 * Runs a task now, and again after each pause while the page is visible. The returned function runs it at once.
 * A run that is overtaken is aborted, so that an old answer never replaces a newer one.
 * @param {number} pause
 * @param {AbortSignal} signal
 * @param {(signal: AbortSignal) => Promise<void>} task
 */
export function poll(pause, signal, task) {
  let timer = 0;
  let latest = new AbortController();
  async function run() {
    clearTimeout(timer);
    latest.abort();
    latest = new AbortController();
    const own = AbortSignal.any([signal, latest.signal]);
    const failure = await task(own).then(() => "", messageOf);
    if (own.aborted) return;
    reportFailure(task, failure);
    timer = setTimeout(function tick() {
      if (document.hidden) timer = setTimeout(tick, 500);
      else run();
    }, pause);
  }
  signal.addEventListener("abort", () => {
    clearTimeout(timer);
    reportFailure(task, "");
  });
  run();
  return run;
}

/**
 * @param {string} text
 * @param {() => unknown} act
 * @param {import("./dom.js").Attributes} [attributes]
 */
export function button(text, act, attributes = {}) {
  const element = h("button", { type: "button", "data-key": attributes["aria-label"] ?? text, ...attributes }, text);
  element.onclick = () =>
    Promise.resolve()
      .then(act)
      .catch((error) => showToast(messageOf(error)));
  return element;
}

/**
 * A form that shows its own failure, and cannot be sent again until its request has ended.
 * @param {() => Promise<unknown>} act
 * @param {import("./dom.js").Child[]} children
 */
export function form(act, ...children) {
  const failure = h("p", { class: "bad", role: "alert", hidden: true });
  const element = h("form", { class: "stack" }, ...children, failure);
  element.onsubmit = async (event) => {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    failure.textContent = await act().then(() => "", messageOf);
    failure.hidden = failure.textContent === "";
    element.ariaBusy = "false";
  };
  return element;
}

/** @param {string} text */
export const submit = (text) => h("button", { class: "primary" }, text);

/**
 * Asks before it acts. What cannot be undone needs its object's name typed.
 * @param {{title: string, text: string, verb: string, type?: string}} question
 * @param {() => Promise<string>} act It returns the text of the toast.
 */
export function confirmThenRun({ title, text, verb, type }, act) {
  const typed = h("input", { autocomplete: "off", autofocus: true });
  const dialog = h("dialog", { "aria-label": title });
  dialog.append(
    form(
      async () => {
        if (type && typed.value.trim() !== type) throw new Error(`That is not ${type}.`);
        const outcome = await act();
        dialog.close();
        showToast(outcome);
      },
      h("h2", {}, title),
      h("p", {}, text),
      type && h("label", { class: "above" }, `Type ${type} to confirm`, typed),
      h(
        "div",
        { class: "row" },
        submit(verb),
        button("Cancel", () => dialog.close(), { autofocus: !type }),
      ),
    ),
  );
  const opener = document.activeElement?.getAttribute("data-key") ?? "";
  dialog.onclose = () => {
    dialog.remove();
    // This event can come late, when the user has moved on.
    if (document.activeElement === document.body) withKey(document, opener)?.focus();
  };
  document.body.append(dialog);
  dialog.showModal();
}
