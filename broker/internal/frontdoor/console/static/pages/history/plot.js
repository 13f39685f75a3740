// Decides what a chart shows: its stretch of time, its points, its gaps and its scale.

import { counts, levels } from "./feed.js";

/** @import {Count, History, Level, Sample} from "./feed.js" */

/**
 * @typedef {object} Plot
 * @property {number} start
 * @property {number} end
 * @property {number} tick The seconds between the marks of the time axis.
 * @property {number} step The seconds that a point stands for, or 0 if each is one sample.
 * @property {Sample[][]} runs The points, divided at the gaps.
 * @property {Sample[]} points
 */

/** The lengths that a time axis can have. Each has at most 150 points. */
const axes = [
  { minutes: 1, tick: 20, step: 0 },
  { minutes: 2, tick: 30, step: 0 },
  { minutes: 5, tick: 60, step: 4 },
  { minutes: 10, tick: 120, step: 6 },
  { minutes: 15, tick: 300, step: 10 },
  { minutes: 30, tick: 600, step: 20 },
  { minutes: 60, tick: 900, step: 30 },
];

/**
 * The axis is shorter than was asked for while the history is, so that a young server's chart is not nearly blank.
 * @param {Sample[]} samples
 * @param {History} history All of its objects get the same axis.
 * @param {number} most In minutes.
 * @returns {Plot}
 */
export function plotOf(samples, history, most) {
  const end = history.time;
  const beginning = Math.min(...[...history.samples.values()].map(([first]) => first?.start ?? end));
  const wanted = Math.min(most, (end - beginning) / 60_000);
  const { minutes, tick, step } = axes.find((axis) => axis.minutes >= wanted) ?? axes[axes.length - 1];
  const start = end - minutes * 60_000;
  const shown = samples.filter((sample) => sample.end >= start);
  const unbroken = divide(shown, (a, b) => a.end === b.start);
  const slot = (/** @type {Sample} */ sample) => Math.ceil(sample.end / 1000 / step);
  const runs = unbroken.map((run) => divide(run, (a, b) => step > 0 && slot(a) === slot(b)).map(merge));
  return { start, end, tick, step, runs, points: runs.flat() };
}

/**
 * @param {Sample[]} samples
 * @param {(a: Sample, b: Sample) => boolean} belongTogether
 */
function divide(samples, belongTogether) {
  /** @type {Sample[][]} */
  const groups = [];
  for (const [i, sample] of samples.entries()) {
    if (i === 0 || !belongTogether(samples[i - 1], sample)) groups.push([]);
    groups[groups.length - 1].push(sample);
  }
  return groups;
}

/**
 * Makes one point of samples that follow each other. It has the highest of each level, so that no peak is lost.
 * @param {Sample[]} samples
 */
function merge(samples) {
  /** @type {Sample} */
  const point = { start: samples[0].start, end: samples[samples.length - 1].end };
  for (const level of levels) point[level] = Math.max(...samples.map((sample) => sample[level] ?? 0));
  for (const count of counts) point[count] = samples.reduce((sum, sample) => sum + (sample[count] ?? 0), 0);
  return point;
}

/**
 * Returns the latest levels, and the counts of the samples from which the server takes a current rate.
 * @param {Sample[]} samples There is at least one.
 */
export function latestOf(samples) {
  const recent = divide(samples.slice(-5), (a, b) => a.end === b.start).at(-1) ?? [];
  const point = merge(recent);
  for (const level of levels) point[level] = samples[samples.length - 1][level];
  return point;
}

/**
 * Returns a level as it is, and a count as so many a second.
 * @param {Sample} point
 * @param {Level | Count} figure
 */
export function valueOf(point, figure) {
  const value = point[figure] ?? 0;
  return counts.some((count) => count === figure) ? (value * 1000) / (point.end - point.start) : value;
}

/**
 * Returns the stretches of the time axis of which nothing is known.
 * @param {Plot} plot
 */
export function gapsOf({ start, end, runs }) {
  const starts = [start, ...runs.map((run) => run[run.length - 1].end)];
  const ends = [...runs.map((run) => run[0].start), end];
  return starts.map((from, i) => ({ start: from, end: ends[i] })).filter((gap) => gap.end > gap.start);
}

/**
 * Returns round, whole values from 0 up to at least the greatest, in two to four steps.
 * @param {number} greatest
 */
export function roundValues(greatest) {
  const least = Math.max(greatest / 4, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
  return Array.from({ length: Math.max(Math.ceil(greatest / step), 2) + 1 }, (_, i) => i * step);
}

/**
 * Returns the round times on the axis.
 * @param {Plot} plot
 */
export function roundTimes({ start, end, tick }) {
  const times = [];
  for (let time = Math.ceil(start / tick / 1000) * tick * 1000; time <= end; time += tick * 1000) times.push(time);
  return times;
}

/**
 * Returns how far along the time axis a time is, from 0 to 100.
 * @param {Plot} plot
 * @param {number} time
 */
export const across = ({ start, end }, time) => (100 * (time - start)) / (end - start);

/**
 * Returns the SVG paths of a line and of the area below it, in a box of 100 by 100. A lone point is a dot.
 * @param {Plot} plot
 * @param {(point: Sample) => number} share A point's height, from 0 to 1.
 */
export function pathsOf(plot, share) {
  const x = (/** @type {Sample} */ point) => across(plot, point.end).toFixed(2);
  const lines = plot.runs.map(
    (run) => `M${run.map((p) => `${x(p)},${(100 - 100 * share(p)).toFixed(1)}`).join(" ")}h0`,
  );
  return { line: lines.join(""), area: lines.map((line, i) => `${line}V100H${x(plot.runs[i][0])}z`).join("") };
}
