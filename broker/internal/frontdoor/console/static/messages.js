import { button, poll } from "./actions.js";
import { call, pageURL } from "./api.js";
import { badge, definitionList, formatTime, h, link, note, plural, render } from "./dom.js";

/** @import {Message, Page} from "./types.js" */
/** @import {Child} from "./dom.js" */

const pageSize = 50;
const shownLength = 20_000;

/**
 * @param {Message} message
 * @param {(message: Message) => Child[]} headline
 * @param {(message: Message) => Child[]} actions
 */
function show(message, headline, actions) {
  const { text, base64 = "", properties, dead_letter: letter, ...descriptor } = message;
  const body = text ?? base64;
  return h(
    "details",
    { class: "message" },
    h(
      "summary",
      { "data-key": message.stored_id },
      h("span", { class: "dim" }, message.put_time && formatTime(message.put_time)),
      ...headline(message),
      message.redelivered &&
        badge(message.backout_count ? `backed out ${plural(message.backout_count, "time")}` : "redelivered", "warn"),
      h("code", {}, text?.slice(0, 200) ?? `(${plural(atob(base64).length, "byte")})`),
    ),
    h(
      "div",
      { class: "stack" },
      letter?.cause && h("p", { class: "warn" }, letter.cause),
      h("pre", { tabindex: 0 }, body.slice(0, shownLength)),
      text === undefined && note("The body is binary, and shown in base64."),
      body.length > shownLength &&
        note(`Only the first ${plural(shownLength, "character")} are shown: use ferry browse for all.`),
      properties && definitionList(properties),
      definitionList(descriptor),
      h(
        "div",
        { class: "row" },
        ...actions(message),
        link("Trace", pageURL("explain", "", { id: message.message_id ?? "" })),
      ),
    ),
  );
}

/**
 * Shows messages a page at a time. It reads again when asked, and by itself only while there are none, so that the list
 * does not move while the user reads it.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {{ifEmpty: string, headline?: (message: Message) => Child[], actions?: (message: Message) => Child[]}} look
 */
export function messageList(path, signal, { ifEmpty, headline = () => [], actions = () => [] }) {
  const element = h("div");
  let cursors = [""];
  let stale = true;
  const run = poll(2000, signal, async (signal) => {
    if (!stale) return;
    /** @type {Page} */
    const page = await call("GET", path, { query: { max: pageSize, cursor: cursors.at(-1) ?? "" }, signal });
    const large = page.messages.some((message) => (message.text ?? message.base64 ?? "").length > shownLength); // Then the page may have ended early.
    stale = page.messages.length === 0;
    render(
      element,
      ...page.messages.map((message) => show(message, headline, actions)),
      stale && note(cursors.length > 1 ? "There are no more." : ifEmpty),
      h(
        "div",
        { class: "row" },
        cursors.length > 1 && button("Earlier", () => goToPage(cursors.slice(0, -1))),
        (page.messages.length === pageSize || large) &&
          button("Later", () => goToPage([...cursors, element.dataset.cursor ?? ""])),
      ),
    );
    element.dataset.cursor = page.cursor;
  });
  /** @param {string[]} to */
  function goToPage(to) {
    cursors = to;
    stale = true;
    return run();
  }
  return { element, reload: () => goToPage([""]) };
}
