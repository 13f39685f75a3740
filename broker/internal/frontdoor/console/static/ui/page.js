import { call, request } from "../api/client.js";
import { session } from "../api/session.js";
import { parameter } from "./address.js";
import { watch } from "./live.js";

/** @import {Options} from "../api/client.js" */
/** @import {Child} from "./dom.js" */

/**
 * A page is called once when the user arrives, and keeps its state in its variables. It returns its view, which is called
 * for each redraw. It lasts while only the query of its address changes.
 * @typedef {(context: PageContext) => () => Child} Page
 */

/** What a page is given. Its requests go to its own queue manager, even after the user has moved on to another. */
export class PageContext {
  /**
   * @param {string} member The queue manager that the page is about.
   * @param {string[]} names The segments of the address after the page's own.
   * @param {AbortSignal} signal It aborts when the user leaves the page.
   */
  constructor(member, names, signal) {
    this.member = member;
    this.names = names;
    this.signal = signal;
  }

  /** Whether the page is about the queue manager that serves the console. */
  get isLocal() {
    return this.member === session.login.qmgr;
  }

  /**
   * @template T
   * @param {string} method
   * @param {string} path
   * @param {Options} [options]
   * @returns {Promise<T>}
   */
  call(method, path, options) {
    return call(method, path, { member: this.member, ...options });
  }

  /**
   * @param {string} method
   * @param {string} path
   * @param {Options} [options]
   */
  request(method, path, options) {
    return request(method, path, { member: this.member, ...options });
  }

  /**
   * Watches a value while the page is open.
   * @template T
   * @param {(signal: AbortSignal) => Promise<T>} read
   * @param {{pause?: number, parameters?: string[]}} [options] A change of one of the `parameters` restarts the watch.
   */
  watch(read, { pause, parameters = [] } = {}) {
    const live = watch(this.signal, read, pause);
    const question = () => JSON.stringify(parameters.map(parameter));
    let asked = question();
    const restartIfChanged = () => {
      if (asked === question()) return;
      asked = question();
      live.restart();
    };
    addEventListener("hashchange", restartIfChanged, { signal: this.signal });
    return live;
  }
}
