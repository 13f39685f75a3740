import { path } from "../../api/client.js";
import { form, submit } from "../../ui/actions.js";
import { go, parameter, withQuery } from "../../ui/address.js";
import { field, input, select, textOf } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { card, heading, note, row } from "../../ui/elements.js";
import { formatTimeOfDay } from "../../ui/format.js";
import { show } from "../../ui/live.js";
import { routeView } from "./route.js";
import { traceView } from "./trace.js";

/** @import {Child} from "../../ui/dom.js" */
/** @import {Page, PageContext} from "../../ui/page.js" */

/**
 * A form whose fields are parameters of the address, and its answer. There is no question while the first is blank.
 * @template T
 * @param {PageContext} context
 * @param {{parameters: string[], ask: (signal: AbortSignal) => Promise<T>, view: (answer: T) => Child}} question
 */
function questionForm(context, { parameters, ask, view }) {
  const live = context.watch(async (signal) => (parameter(parameters[0]) ? ask(signal) : undefined), {
    parameters,
    pause: Infinity,
  });
  const send = (/** @type {FormData} */ data) => {
    go(withQuery(Object.fromEntries(parameters.map((name) => [name, textOf(data, name)]))));
    return live.restart();
  };
  return (/** @type {Child[]} */ ...controls) => [
    form(send, controls),
    parameter(parameters[0]) &&
      show(live, (answer) => answer && [view(answer), note(`This is as of ${formatTimeOfDay(live.readAt)}.`)]),
  ];
}

/**
 * @param {string} name
 * @param {boolean} required
 */
const parameterInput = (name, required) => input({ name, required, value: parameter(name) });

/** @type {Page} */
export function explainPage(context) {
  const routing = questionForm(context, {
    parameters: ["queue", "qmgr"],
    ask: (signal) =>
      context.call("GET", path`queues/${parameter("queue")}/route`, { query: { qmgr: parameter("qmgr") }, signal }),
    view: routeView,
  });
  const tracing = questionForm(context, {
    parameters: ["id", "by"],
    ask: (signal) => context.call("GET", path`trace/${parameter("id")}`, { query: { by: parameter("by") }, signal }),
    view: traceView,
  });
  /** @type {[string, string][]} */
  const kindsOfID = [
    ["", "Message id"],
    ["correlation_id", "Message id or correlation id"],
  ];
  return () => [
    heading("Route and trace"),
    h(
      "div",
      { class: "split even" },
      card(
        "Where would a put go?",
        routing(
          row(
            field("Queue", parameterInput("queue", true)),
            field("Queue manager, if the put names one", parameterInput("qmgr", false)),
          ),
          row(submit("Route")),
        ),
      ),
      card(
        "Where did a message go?",
        tracing(
          row(
            field("Id", parameterInput("id", true)),
            field("Look for it as", select(kindsOfID, { name: "by", value: parameter("by") })),
          ),
          row(submit("Trace")),
        ),
      ),
    ),
  ];
}
