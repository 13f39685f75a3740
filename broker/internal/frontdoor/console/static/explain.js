import { form, submit } from "./actions.js";
import { call, queuePath } from "./api.js";
import { badge, card, field, formatTime, h, note, render, table } from "./dom.js";

/** @import {Route, Trace, TraceEvent, PageContext} from "./types.js" */

/** @param {PageContext} context */
export function explain({ main, query }) {
  const queue = h("input", { name: "queue", required: true, value: query.get("queue") ?? "" });
  const qmgr = h("input", { name: "qmgr" });
  const id = h("input", { name: "id", required: true, value: query.get("id") ?? "" });
  const [routeOutput, traceOutput] = [0, 1].map(() => h("div", { class: "stack", "aria-live": "polite" }));
  const routing = form(
    async () =>
      render(
        routeOutput,
        ...showRoute(
          await call("GET", `${queuePath(queue.value.trim())}/route`, { query: { qmgr: qmgr.value.trim() } }),
        ),
      ),
    h("div", { class: "row" }, field("Queue", queue), field("Queue manager, if the put names one", qmgr)),
    h("div", {}, submit("Route")),
  );
  const tracing = form(
    async () => render(traceOutput, ...showTrace(await call("GET", `trace/${encodeURIComponent(id.value.trim())}`))),
    field("Message id", id),
    h("div", {}, submit("Trace")),
  );
  main.append(
    h("h1", {}, "Route and trace"),
    h(
      "div",
      { class: "split even" },
      card("Where would a put go?", routing, routeOutput),
      card("Where did a message go?", tracing, traceOutput),
    ),
  );
  if (queue.value) routing.requestSubmit();
  if (id.value) tracing.requestSubmit();
}

/** @param {Route} route */
const showRoute = (route) => [
  h("p", {}, route.arrives ? badge("It would arrive", "good") : badge("It would not arrive", "bad")),
  ...route.hops.flatMap((hop) => [
    h("h2", {}, `On ${hop.qmgr}, for ${hop.address}`),
    h("ol", {}, ...hop.steps.map((step) => h("li", {}, step))),
    hop.candidates &&
      table(hop.candidates, "", [
        ["Instance", (one) => one.qmgr],
        ["Channel", (one) => one.channel, "wide"],
        ["Weight", (one) => one.weight, "number"],
        ["Outcome", (one) => (one.chosen ? badge("chosen", "good") : (one.removed_by ?? "takes a later turn"))],
      ]),
    hop.error && h("p", { class: "bad" }, hop.error),
  ]),
];

/**
 * @param {TraceEvent[]} events
 * @param {string} ifEmpty
 */
const eventTable = (events, ifEmpty) =>
  table(events, ifEmpty, [
    ["When", (event) => formatTime(event.time), "wide"],
    ["Where", (event) => event.qmgr],
    ["What", (event) => event.text],
  ]);

/** @param {Trace} trace */
const showTrace = (trace) => [
  h("h2", {}, "Now"),
  eventTable(trace.now, trace.state === "unknown" ? "Where it is, or went, is not known." : "It is on no queue."),
  h("h2", {}, "History"),
  eventTable(trace.events, "No queue manager that answered remembers it."),
  ...trace.gaps.map((gap) => note(gap.text)),
  note(`Asked: ${trace.searched.map((one) => (one.error ? `${one.qmgr} (${one.error})` : one.qmgr)).join(", ")}.`),
];
