// Figures that are read again and again, and that never look current when they are not.

import { apiEvents } from "../api/client.js";
import { isTemporary, messageOf } from "../api/errors.js";
import { h, redraw } from "./dom.js";
import { note, problem } from "./elements.js";
import { formatTimeOfDay } from "./format.js";

/** @import {Child} from "./dom.js" */

/** An answer that is so much overdue, in milliseconds, makes the last one stale. */
const grace = 4000;
const retryPause = 2000;

/** @type {Set<Live<unknown>>} */
const watched = new Set();

let isCutOff = false;

/**
 * The latest answer to a question that a page keeps asking.
 * @template T
 */
export class Live {
  /**
   * It outlasts a temporary failure to answer the same question, but not a refusal.
   * @type {T | undefined}
   */
  value;
  /** @type {unknown} */
  error;
  /** When the value came, as by Date.now(). */
  readAt = 0;
  /** The value answers an earlier question, such as the search before the last key press. */
  isSuperseded = false;

  #read;
  #pause;
  #signal;
  #timer = 0;
  /** @type {AbortController | undefined} */
  #reading;
  #readAgain = false;

  /**
   * @param {AbortSignal} signal
   * @param {(signal: AbortSignal) => Promise<T>} read
   * @param {number} pause
   */
  constructor(signal, read, pause) {
    this.#read = read;
    this.#pause = pause;
    this.#signal = signal;
  }

  get isStale() {
    return (
      this.value !== undefined && (isCutOff || Boolean(this.error) || Date.now() - this.readAt > this.#pause + grace)
    );
  }

  /** The value, unless it is stale. */
  get current() {
    return this.isStale ? undefined : this.value;
  }

  /** Reads at once, for a question that has changed. */
  async restart() {
    this.isSuperseded = true;
    await this.reread();
  }

  /** Reads now or, if a read is in progress, after that. */
  async refresh() {
    if (this.#reading) this.#readAgain = true;
    else await this.reread();
  }

  /** Reads at once. A read in progress is dropped, so that it cannot come last. */
  async reread() {
    clearTimeout(this.#timer);
    this.#reading?.abort();
    if (this.#signal.aborted) return;
    const reading = (this.#reading = new AbortController());
    this.#readAgain = false;
    const signal = AbortSignal.any([this.#signal, reading.signal]);
    const [outcome] = await Promise.allSettled([(async () => this.#read(signal))()]);
    if (signal.aborted) return;
    this.#reading = undefined;
    this.#record(outcome);
    this.#schedule(this.#readAgain ? 0 : isTemporary(this.error) ? retryPause : this.#pause);
    redraw();
  }

  /** @param {PromiseSettledResult<T>} outcome */
  #record(outcome) {
    if (outcome.status === "fulfilled") {
      this.value = outcome.value;
      this.error = undefined;
      this.readAt = Date.now();
    } else {
      this.error = outcome.reason;
      if (this.isSuperseded || !isTemporary(this.error)) this.value = undefined;
    }
    this.isSuperseded = false;
  }

  /** @param {number} pause */
  #schedule(pause) {
    if (pause === Infinity || this.#signal.aborted) return;
    this.#timer = setTimeout(() => (document.hidden ? this.#schedule(250) : this.reread()), pause);
  }
}

/**
 * Reads now, after each change that the user makes, and after each pause while the tab is visible.
 * @template T
 * @param {AbortSignal} signal It ends the watch.
 * @param {(signal: AbortSignal) => Promise<T>} read
 * @param {number} [pause] In milliseconds. Infinity suits a list that must not move while the user reads it.
 */
export function watch(signal, read, pause = 2000) {
  const live = readOnce(signal, read, pause);
  if (!signal.aborted) watched.add(live);
  signal.addEventListener("abort", () => watched.delete(live));
  return live;
}

/**
 * Reads until there is an answer, and then keeps that. It suits what a form starts from.
 * @template T
 * @param {AbortSignal} signal
 * @param {(signal: AbortSignal) => Promise<T>} read
 * @param {number} [pause]
 */
export function readOnce(signal, read, pause = Infinity) {
  const live = new Live(signal, read, pause);
  queueMicrotask(() => live.refresh());
  return live;
}

export const refreshAll = () => watched.forEach((live) => live.refresh());

/**
 * While the queue manager is not active at this page's address, every value is stale, however lately it was read.
 * @param {boolean} is
 */
export function setCutOff(is) {
  if (is === isCutOff) return;
  isCutOff = is;
  refreshAll();
  redraw();
}

apiEvents.addEventListener("changed", refreshAll);

// Figures become stale, and ages grow, with no event to say so.
setInterval(() => document.hidden || redraw(), 1000);
addEventListener("visibilitychange", redraw);

/**
 * Draws a value, or why there is none. A stale value is greyed, and says how old it is.
 * @template T
 * @param {Live<T>} live
 * @param {(value: T) => Child} view
 */
export function show(live, view) {
  const { value, error, isStale } = live;
  if (value === undefined) return error ? problem(messageOf(error)) : note("Loading…");
  return h(
    "div",
    { class: isStale ? "live stale" : "live", "aria-busy": live.isSuperseded },
    isStale &&
      h(
        "p",
        { class: "warn" },
        h("b", {}, `Not current: this is from ${formatTimeOfDay(live.readAt)}. `),
        !isCutOff && (error ? messageOf(error) : "The next answer is late."),
      ),
    h("div", { class: "stack" }, view(value)),
  );
}
