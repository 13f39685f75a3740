import { path } from "../../api/client.js";
import { isAdmin } from "../../api/session.js";
import { button } from "../../ui/actions.js";
import { checkbox, field, input, select, textOf } from "../../ui/controls.js";
import { confirmThenRun } from "../../ui/dialogs.js";
import { plural } from "../../ui/format.js";
import { canCall, messagesInDoubt, sends, servesClients, stateOf } from "./kinds.js";

/** @import {Options} from "../../api/client.js" */
/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */

/** The buttons for one channel. */
export class ChannelActions {
  #context;
  #channel;

  /**
   * @param {PageContext} context
   * @param {Schemas["Channel"]} channel
   */
  constructor(context, channel) {
    this.#context = context;
    this.#channel = channel;
  }

  /** Start, Stop and Ping, as far as they suit its type and state. */
  everyday() {
    const channel = this.#channel;
    const state = stateOf(channel);
    const isIdle = state === "INACTIVE" || state === "RETRYING";
    const isStopped = state === "STOPPED";
    const governsNobody = servesClients(channel) && isIdle;
    return (
      isAdmin() && [
        (isStopped || (canCall(channel) && isIdle)) && this.#button("Start", () => this.#start()),
        sends(channel) && canCall(channel) && state !== "RUNNING" && this.#button("Ping", () => this.#ping()),
        !isStopped && !governsNobody && this.#button("Stop", () => this.#confirmStop()),
      ]
    );
  }

  /** What a sender needs when its two ends disagree. */
  repairs() {
    const channel = this.#channel;
    return (
      isAdmin() &&
      sends(channel) && [
        // A channel that still tries to connect could have another batch in doubt by the time that the user answers.
        messagesInDoubt(channel) > 0 &&
          stateOf(channel) === "STOPPED" &&
          this.#button("Resolve", () => this.#confirmResolve()),
        this.#button("Reset", () => this.#confirmReset()),
      ]
    );
  }

  /**
   * @param {string} verb
   * @param {() => unknown} act
   */
  #button(verb, act) {
    return button(verb, act, { "aria-label": `${verb} ${this.#channel.name}` });
  }

  /**
   * @param {string} action
   * @param {string} outcome
   * @param {Options["query"]} [query]
   */
  async #post(action, outcome, query) {
    const { headers } = await this.#context.request("POST", path`channels/${this.#channel.name}/${action}`, { query });
    return [outcome, headers.get("Ferry-Warning")].filter(Boolean).join(" ");
  }

  #start() {
    return this.#post("start", `${this.#channel.name} has been told to start.`);
  }

  #ping() {
    return this.#post("ping", `${this.#channel.name} has reached its partner.`);
  }

  #effectOfStop() {
    const { type } = this.#channel;
    if (servesClients(this.#channel)) {
      return [
        "The applications that use it are disconnected, and cannot connect until it is started again. Their uncommitted work is backed out.",
        type === "SVRCONN" &&
          this.#context.isLocal &&
          " This console can then start it, but cannot read or put messages.",
      ];
    }
    const waiting = type.startsWith("CLUS") ? "Messages that cannot go to another member" : "Its messages";
    return `${waiting} wait at the sending end until it is started again. No persistent message is lost.`;
  }

  #confirmStop() {
    const { name } = this.#channel;
    confirmThenRun(
      {
        title: `Stop ${name}?`,
        text: this.#effectOfStop(),
        verb: "Stop",
        fields: sends(this.#channel)
          ? () => checkbox("At once, which may leave messages in doubt", { name: "force" })
          : undefined,
      },
      (data) => this.#post("stop", `${name} has been told to stop.`, { mode: data.has("force") ? "force" : "" }),
    );
  }

  #confirmResolve() {
    const { name } = this.#channel;
    /** @type {[string, string][]} */
    const choices = [
      ["", "Choose"],
      ["commit", "Yes: delete them here (COMMIT)"],
      ["backout", "No: send them again (BACKOUT)"],
    ];
    confirmThenRun(
      {
        title: `Resolve ${plural(messagesInDoubt(this.#channel), "message")} in doubt?`,
        text: "The channel does this by itself when it reaches its partner. Do it here only if the partner is gone for good, or has lost its data. A wrong answer loses or doubles the messages.",
        verb: "Resolve",
        name,
        fields: () => field("Did the partner receive them?", select(choices, { name: "action", required: true })),
      },
      (data) => this.#post("resolve", `${name} is resolved.`, { action: textOf(data, "action") }),
    );
  }

  #confirmReset() {
    const { name } = this.#channel;
    confirmThenRun(
      {
        title: `Reset the sequence number of ${name}?`,
        text: "This is for a channel that has stopped because one end was restored from a backup. Check first for lost or repeated messages.",
        verb: "Reset",
        name,
        fields: () => field("Next sequence number", input({ name: "sequence", type: "number", min: 1, value: 1 })),
      },
      (data) => this.#post("reset", `${name} is reset.`, { sequence: textOf(data, "sequence") }),
    );
  }
}
