// The card that shows the history of a queue, a channel or the queue manager.

import { APIError } from "../../api/errors.js";
import { parameter, withQuery } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { card, note, row, spacer } from "../../ui/elements.js";
import { formatTimeOfDay } from "../../ui/format.js";
import { show } from "../../ui/live.js";
import { prepareChart } from "./chart.js";
import { watchHistory } from "./feed.js";
import { Marker } from "./marker.js";
import { gapsOf, latestOf, plotOf } from "./plot.js";

/** @import {Child} from "../../ui/dom.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {Chart} from "./chart.js" */
/** @import {History} from "./feed.js" */
/** @import {Plot} from "./plot.js" */

/** @typedef {{queue: string} | {channel: string} | {qmgr: true}} Subject */

const hour = 60;
const choices = [5, 15, hour];

/** @type {Chart} */
const putsAndGets = {
  title: "Messages a second",
  lines: [
    { figure: "puts", label: "In" },
    { figure: "gets", label: "Out" },
  ],
};

/**
 * @param {Subject} subject
 * @returns {Chart[]}
 */
function chartsOf(subject) {
  if ("qmgr" in subject) return [{ title: "Messages on all queues", lines: [{ figure: "depth" }] }, putsAndGets];
  if ("channel" in subject) {
    return [
      { title: "Messages a second", lines: [{ figure: "messages" }] },
      { title: "Waiting to be sent", lines: [{ figure: "waiting" }] },
    ];
  }
  return [
    { title: "Depth", lines: [{ figure: "depth" }] },
    putsAndGets,
    { title: "Age of the oldest message", lines: [{ figure: "oldest_age_seconds" }], isAge: true },
  ];
}

/**
 * @param {PageContext} context
 * @param {Subject} subject
 * @returns {() => Child}
 */
export function historyCharts(context, subject) {
  const live = watchHistory(context, hour, () => ({
    queues: "queue" in subject ? subject.queue : undefined,
    channels: "channel" in subject ? subject.channel : undefined,
  }));
  const marker = new Marker();
  /** @type {{history: History, minutes: number, view: (marker: Marker) => Child} | undefined} */
  let prepared;

  return () => {
    const minutes = choices.find((choice) => String(choice) === parameter("minutes")) ?? hour;
    const charts = (/** @type {History} */ history) => {
      if (prepared?.history !== history || prepared.minutes !== minutes) {
        prepared = { history, minutes, view: prepare(chartsOf(subject), history, minutes) };
      }
      return prepared.view(marker);
    };
    const { error } = live;
    if (error instanceof APIError && (error.isTooOld || error.status === 403))
      return card("History", note(error.message));
    return card(undefined, row(h("h2", {}, "History"), spacer, periodChoice(minutes)), show(live, charts));
  };
}

/** @param {number} minutes */
const periodChoice = (minutes) =>
  h(
    "nav",
    { class: "periods", "aria-label": "Period of the history" },
    choices.map((choice) =>
      h(
        "a",
        { href: withQuery({ minutes: choice !== hour && choice }), "aria-current": choice === minutes },
        choice === hour ? "1 hour" : `${choice} min`,
      ),
    ),
  );

/**
 * @param {Chart[]} charts
 * @param {History} history It is about one object.
 * @param {number} minutes
 * @returns {(marker: Marker) => Child}
 */
function prepare(charts, history, minutes) {
  const [samples] = history.samples.values();
  if (!samples) return () => note("There is no history of this object.");
  const plot = plotOf(samples, history, minutes);
  if (plot.points.length === 0) return () => note("There are no samples of this period yet.");
  const latest = latestOf(samples);
  const views = charts
    .filter(({ lines }) => samples[samples.length - 1][lines[0].figure] !== undefined) // A receiver has no backlog.
    .map((chart) => prepareChart(chart, plot, latest));
  const explanation = explain(plot, samples[0].start);
  return (marker) => {
    const marked = marker.pointIn(plot);
    const when = `${marked ? "Values at" : "Latest values, from"} ${formatTimeOfDay((marked ?? latest).end)}. `;
    const figures = views.map((view) => view(marker));
    return [h("div", { class: "charts" }, figures), h("small", { class: "dim" }, when, explanation)];
  };
}

/**
 * @param {Plot} plot
 * @param {number} beginning
 */
function explain(plot, beginning) {
  const sentences = [
    plot.step > 0 && `Each point has the average rate, or the highest value, of ${plot.step} seconds.`,
    beginning > plot.start && `The history begins at ${formatTimeOfDay(beginning)}.`,
    gapsOf(plot).some((gap) => gap.end > beginning) && "Nothing is known of the gaps.",
  ];
  return sentences.filter(Boolean).join(" ");
}
