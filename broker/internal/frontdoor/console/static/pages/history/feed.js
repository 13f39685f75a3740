// Keeps a copy of the server's history up to date. All times are the server's, in milliseconds.

import { APIError } from "../../api/errors.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */

/** @typedef {"depth" | "oldest_age_seconds" | "waiting"} Level */
/** @typedef {"puts" | "gets" | "messages"} Count */
/** @typedef {{start: number, end: number} & Partial<Record<Level | Count, number>>} Sample */
/** @typedef {{queues?: string, channels?: string}} Subjects With neither, it is the queue manager. */

/**
 * @typedef {object} History
 * @property {number} time That of the latest sample.
 * @property {Map<string, Sample[]>} samples By the name of their object.
 * @property {string} cursor
 * @property {string} question
 */

/** @type {Level[]} */
export const levels = ["depth", "oldest_age_seconds", "waiting"];
/** @type {Count[]} */
export const counts = ["puts", "gets", "messages"];

/**
 * After the first answer, it asks only for what is new. So a tab that has been hidden catches up with one request.
 * @param {PageContext} context
 * @param {number} minutes How far back to go.
 * @param {() => Subjects | undefined} subjects Undefined means that there is nothing to ask for yet.
 */
export function watchHistory(context, minutes, subjects) {
  /** @type {History | undefined} */
  let known;
  /** @type {{question: string, error: unknown} | undefined} */
  let refused;
  return context.watch(async (signal) => {
    const asked = subjects();
    const question = JSON.stringify(asked);
    if (!asked) return { time: 0, samples: new Map(), cursor: "", question };
    if (refused?.question === question) throw refused.error; // The server logs each refusal.
    const before = known?.question === question ? known : undefined;
    const query = { ...asked, period: `${minutes}m`, cursor: before?.cursor };
    try {
      known = { ...extend(before, await context.call("GET", "history", { query, signal }), minutes), question };
      return known;
    } catch (error) {
      if (error instanceof APIError && error.status === 403) refused = { question, error };
      throw error;
    }
  });
}

/**
 * @param {History | undefined} before
 * @param {Schemas["History"]} answer
 * @param {number} minutes
 */
function extend(before, answer, minutes) {
  const time = Date.parse(answer.time);
  const times = answer.intervals.map(({ end, millis }) => ({ start: Date.parse(end) - millis, end: Date.parse(end) }));
  /** @type {Map<string, Sample[]>} */
  const samples = new Map();
  for (const series of [...answer.queues, ...answer.channels, ...(answer.qmgr ? [answer.qmgr] : [])]) {
    const earlier = (answer.continues && before?.samples.get(series.name)) || [];
    const added = times.slice(series.first).map((interval, i) => sampleOf(series, i, interval));
    samples.set(series.name, [...earlier.filter(({ end }) => end > time - minutes * 60_000), ...added]);
  }
  return { time, samples, cursor: answer.cursor };
}

/**
 * @param {Schemas["Series"]} series
 * @param {number} index
 * @param {{start: number, end: number}} interval
 */
function sampleOf(series, index, interval) {
  /** @type {Sample} */
  const sample = { ...interval };
  for (const figure of [...levels, ...counts]) sample[figure] = series[figure]?.[index];
  return sample;
}
