// Runs a script one command at a time. A run goes on while the user looks at other pages.

import { apiEvents } from "../../api/client.js";
import { APIError, messageOf } from "../../api/errors.js";
import { session } from "../../api/session.js";
import { redraw } from "../../ui/dom.js";
import { formatNumber, plural } from "../../ui/format.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @typedef {{text: string, line: number}} Command */
/** @typedef {Command & {output: string, failed: boolean}} Result */

let lastID = 0;

export class Run {
  id = ++lastID;
  user = session.login.user;
  /** @type {Result[]} */
  results = [];
  failures = 0;
  /** The commands that were sent and not answered. */
  unanswered = 0;
  isRunning = false;
  /** Why it has ended early. */
  interruption = "";

  #context;
  #commands;
  #isStopping = false;

  /**
   * @param {PageContext} context
   * @param {{commands: Command[], unreadable?: string}} script
   */
  constructor(context, { commands, unreadable = "" }) {
    this.#context = context;
    this.#commands = commands;
    this.member = context.member;
    /** Why the script could not be read beyond its commands. */
    this.unreadable = unreadable;
  }

  /** The commands that have not been sent. */
  get remaining() {
    return this.#commands.length - this.results.length;
  }

  get nextLine() {
    return this.#commands[this.results.length]?.line;
  }

  get summary() {
    const total = plural(this.#commands.length, "command");
    const done = this.remaining > 0 ? `${formatNumber(this.results.length)} of ${total}` : total;
    const failed = this.failures > 0 ? `, of which ${formatNumber(this.failures)} failed` : "";
    const unknown = this.unanswered > 0 ? `, with the outcome of ${formatNumber(this.unanswered)} unknown` : "";
    return `${done} on ${this.member}${failed}${unknown}`;
  }

  /** Ends the run after the command in progress. */
  stop() {
    this.#isStopping = true;
  }

  /** Runs the remaining commands. As with runmqsc, one that fails does not stop the others. */
  async proceed() {
    this.isRunning = true;
    this.#isStopping = false;
    this.interruption = "";
    while (this.remaining > 0 && !this.interruption) {
      if (this.#isStopping) this.interruption = "You have stopped it.";
      else if (session.login.user !== this.user) this.interruption = `${this.user} is not logged in.`;
      else await this.#send(this.#commands[this.results.length]);
      redraw();
    }
    this.isRunning = false;
    apiEvents.dispatchEvent(new Event("changed"));
  }

  /** @param {Command} command */
  async #send(command) {
    try {
      /** @type {Schemas["MQSCResult"]} */
      const { reason, text } = await this.#context.call("POST", "mqsc", {
        query: { line: command.line },
        headers: this.remaining > 1 ? { "Ferry-Script": "continues" } : {},
        body: command.text,
        quiet: true,
      });
      this.results.push({ ...command, output: text.join("\n"), failed: reason !== 0 });
      if (reason !== 0) this.failures++;
    } catch (error) {
      this.interruption = `Line ${command.line}: ${messageOf(error)}`;
      // A refused command has not run, and stays the next. Any other may have run, and must not run twice.
      if (error instanceof APIError && error.status < 500) return;
      this.results.push({ ...command, output: messageOf(error), failed: true });
      this.unanswered++;
    }
  }
}
