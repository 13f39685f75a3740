import { button, confirmed, every, form, say, submit } from "./actions.js";
import { address, call, isAdmin, isHome, queuePath, session } from "./api.js";
import { chart } from "./charts.js";
import { age, badge, card, count, facts, field, h, link, note, refill, tiles } from "./dom.js";
import { browser } from "./messages.js";
import { History } from "./queues.js";

/** @import {Queue, Visit} from "./types.js" */

/** @param {Visit} visit */
export function queue({ main, name, signal: visitSignal }) {
  const path = queuePath(name), history = new History();
  const [title, figures, work, attributes] = ["row", "stack", "stack", ""].map(className => h("div", { class: className }));
  main.append(title, figures, work, card("", h("details", {}, h("summary", {}, "Attributes"), attributes)));
  /** @type {ReturnType<typeof browser> | undefined} */
  let messages;
  const changed = () => Promise.all([refresh(), messages?.reload()]);

  const refresh = every(2000, visitSignal, async signal => {
    /** @type {Queue} */
    const found = await call("GET", path, { signal });
    const { status } = found, most = Number(found.attributes.max_depth);
    history.add(found);
    refill(title, h("h1", {}, name), badge(found.type), found.attributes.put === false && badge("puts disabled", "warn"), found.attributes.get === false && badge("gets disabled", "warn"),
      h("span", { class: "dim grow" }, String(found.attributes.description)), link("Route", address("explain", "", { queue: name })),
      status && isAdmin() && button("Clear", () => confirmed({ title: `Clear ${name}?`, text: "Every message on it is deleted for good.", verb: "Clear", type: name }, async () => {
        await call("POST", `${path}/clear`);
        changed();
        return `${name} is cleared.`;
      }), { class: "danger" }));
    const width = (innerWidth > 860 ? (figures.clientWidth - 14) / 2 : figures.clientWidth) - 34;
    refill(figures, status && tiles([
      [`Depth, of at most ${count(most)}`, count(status.depth), status.depth >= 0.8 * most ? "bad" : ""], ["Oldest", status.depth ? age(status.oldest_age_seconds) : "none"],
      ["Consumers", status.consumers], ["Producers", status.producers],
    ]), status && h("div", { class: "split even" },
      card("Depth", chart([{ series: history.depth, tone: "accent", label: "Messages" }], width)), card("Messages per second", chart(history.rates, width))));
    refill(attributes, facts(found.attributes));
    if (work.hasChildNodes()) return;
    if (!isHome()) {
      work.append(card("Messages", note(`Open the console of ${session.member} itself to browse or put them.`)));
      return;
    }
    messages = status && browser(`${path}/messages`, visitSignal, { ifEmpty: "The queue is empty." });
    refill(work, messages && card("", h("div", { class: "row" }, h("h2", { class: "grow" }, "Messages"), button("Refresh", messages.reload)), messages.element),
      found.type !== "model" && session.login.role !== "reader" && card("Put a message", putForm(path, changed)));
  });
}

/** @param {string} path @param {() => unknown} changed */
function putForm(path, changed) {
  const text = h("textarea", { rows: 3, name: "body" }), persistent = h("input", { type: "checkbox", checked: true });
  return form(async () => {
    await call("POST", `${path}/messages`, { body: { text: text.value, persistence: persistent.checked ? "persistent" : "non_persistent" } });
    text.value = "";
    say("The message is put.");
    changed();
  }, field("Body", text), h("div", { class: "row" }, submit("Put"), h("label", {}, persistent, "Persistent")));
}
