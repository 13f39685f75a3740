import { button, confirmThenRun, form, poll, showToast, submit } from "./actions.js";
import { call, isAdmin, isLocal, pageURL, queuePath, session } from "./api.js";
import { chart } from "./charts.js";
import { badge, card, definitionList, field, formatAge, formatNumber, h, link, note, render, tiles } from "./dom.js";
import { messageList } from "./messages.js";
import { History } from "./queues.js";

/** @import {Queue, PageContext} from "./types.js" */

/** @param {PageContext} context */
export function queue({ main, name, signal: pageSignal }) {
  const path = queuePath(name);
  const history = new History();
  const [title, figures, work, attributes] = ["row", "stack", "stack", ""].map((className) =>
    h("div", { class: className }),
  );
  main.append(title, figures, work, card("", h("details", {}, h("summary", {}, "Attributes"), attributes)));
  /** @type {ReturnType<typeof messageList> | undefined} */
  let messages;
  const changed = () => Promise.all([refresh(), messages?.reload()]);

  const refresh = poll(2000, pageSignal, async (signal) => {
    /** @type {Queue} */
    const found = await call("GET", path, { signal });
    const { status } = found;
    const maxDepth = Number(found.attributes.max_depth);
    history.add(found);
    render(
      title,
      h("h1", {}, name),
      badge(found.type),
      found.attributes.put === false && badge("puts disabled", "warn"),
      found.attributes.get === false && badge("gets disabled", "warn"),
      h("span", { class: "dim grow" }, String(found.attributes.description)),
      link("Route", pageURL("explain", "", { queue: name })),
      status &&
        isAdmin() &&
        button(
          "Clear",
          () =>
            confirmThenRun(
              { title: `Clear ${name}?`, text: "Every message on it is deleted for good.", verb: "Clear", type: name },
              async () => {
                await call("POST", `${path}/clear`);
                await changed();
                return `${name} is cleared.`;
              },
            ),
          { class: "danger" },
        ),
    );
    const width = (innerWidth > 860 ? (figures.clientWidth - 14) / 2 : figures.clientWidth) - 34;
    render(
      figures,
      status &&
        tiles([
          [
            `Depth, of at most ${formatNumber(maxDepth)}`,
            formatNumber(status.depth),
            status.depth >= 0.8 * maxDepth ? "bad" : "",
          ],
          ["Oldest", status.depth ? formatAge(status.oldest_age_seconds) : "none"],
          ["Consumers", status.consumers],
          ["Producers", status.producers],
        ]),
      status &&
        h(
          "div",
          { class: "split even" },
          card("Depth", chart([{ series: history.depth, tone: "accent", label: "Messages" }], width)),
          card("Messages per second", chart(history.rates, width)),
        ),
    );
    render(attributes, definitionList(found.attributes));
    if (work.hasChildNodes()) return;
    if (!isLocal()) {
      work.append(card("Messages", note(`Open the console of ${session.member} itself to browse or put them.`)));
      return;
    }
    messages = status && messageList(`${path}/messages`, pageSignal, { ifEmpty: "The queue is empty." });
    render(
      work,
      messages &&
        card(
          "",
          h("div", { class: "row" }, h("h2", { class: "grow" }, "Messages"), button("Refresh", messages.reload)),
          messages.element,
        ),
      found.type !== "model" && session.login.role !== "reader" && card("Put a message", putForm(path, changed)),
    );
  });
}

/**
 * @param {string} path
 * @param {() => unknown} changed
 */
function putForm(path, changed) {
  const text = h("textarea", { rows: 3, name: "body" });
  const persistent = h("input", { type: "checkbox", checked: true });
  return form(
    async () => {
      await call("POST", `${path}/messages`, {
        body: { text: text.value, persistence: persistent.checked ? "persistent" : "non_persistent" },
      });
      text.value = "";
      showToast("The message is put.");
      changed();
    },
    field("Body", text),
    h("div", { class: "row" }, submit("Put"), h("label", {}, persistent, "Persistent")),
  );
}
