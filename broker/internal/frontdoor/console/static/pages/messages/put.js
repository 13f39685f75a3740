// The form that puts a message to a queue, or publishes it.

import { path } from "../../api/client.js";
import { isReader, seesAll, session } from "../../api/session.js";
import { form, submit } from "../../ui/actions.js";
import { pageURL } from "../../ui/address.js";
import { checkbox } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { link, note, row } from "../../ui/elements.js";
import { formatTime, formatTimeOfDay } from "../../ui/format.js";
import { BodyFields } from "./putbody.js";
import { descriptorFields, propertyFields, readDescriptor, readTimes } from "./putfields.js";
import { canRepeat, PutOnce } from "./putonce.js";
import { mayChange } from "./rights.js";

/** @import {Child} from "../../ui/dom.js" */
/** @import {PageContext} from "../../ui/page.js" */
/** @import {Attempt, Outcome} from "./putonce.js" */

/** @typedef {{queue: string} | {topic: () => string}} Destination */

/**
 * @param {PageContext} context
 * @param {Destination} destination
 * @returns {() => Child}
 */
export function putForm(context, destination) {
  const queue = "queue" in destination ? destination.queue : undefined;
  const [verb, done] = queue ? ["Put", "put"] : ["Publish", "published"];
  const once = new PutOnce(context, queue ?? "");
  const body = new BodyFields(context, queue);
  const properties = propertyFields();
  /** @type {Outcome | undefined} */
  let outcome;

  /** @param {FormData} data */
  async function send(data) {
    outcome = undefined;
    const { resource, options, name } = addressOf(destination, data);
    const [descriptor, query] = [readDescriptor(data), { ...options, ...readTimes(data) }];
    const { fields, clear } = await body.read(data, descriptor);
    const message = { ...descriptor, ...fields };
    outcome = await once.put((headers) => context.call("POST", resource, { query, headers, body: message }));
    if (outcome.kind === "differs") {
      throw new Error(
        `The earlier message was ${done} after all. This one differs from it, and was not ${done}. ` +
          `Press ${verb} again if you want it as a second message.`,
      );
    }
    clear();
    return outcome.kind === "put" ? `The message was ${done} to ${name}.` : `The message is ${done} once, not twice.`;
  }

  return () => {
    if (!mayChange(context)) return note(whyNot(verb));
    const doubt = !once.isSending && once.inDoubt;
    return form(
      send,
      body.view(),
      h(
        "details",
        { class: "put-more" },
        h("summary", {}, "Descriptor fields and properties"),
        h("div", { class: "stack" }, descriptorFields(!queue), properties()),
      ),
      doubt && h("p", { class: "warn", role: "status", ref: () => once.keep(doubt) }, doubtText(doubt, verb, done)),
      row(
        submit(queue ? "Put message" : verb),
        !queue && checkbox("Retain it for later subscribers", { name: "retain" }),
      ),
      outcome?.messageID && outcomeNote(outcome, done),
    );
  };
}

/**
 * @param {Destination} destination
 * @param {FormData} data
 */
function addressOf(destination, data) {
  if ("queue" in destination) {
    return { resource: path`queues/${destination.queue}/messages`, options: {}, name: destination.queue };
  }
  const topic = destination.topic();
  if (!topic) throw new Error("Give the topic to publish to.");
  return { resource: "publish", options: { topic, retain: data.has("retain") || undefined }, name: topic };
}

/** @param {string} verb */
const whyNot = (verb) =>
  isReader()
    ? `A reader may not ${verb.toLowerCase()} messages.`
    : `Only an administrator may ${verb.toLowerCase()} messages through another member.`;

/**
 * @param {Attempt} attempt
 * @param {string} verb
 * @param {string} done
 */
function doubtText(attempt, verb, done) {
  const isOwn = attempt.user === session.login.user;
  const obstacle = isOwn ? "That is too long ago for a repeat to be recognised" : "Only that user can repeat it safely";
  const cure = canRepeat(attempt)
    ? `It is safe to press ${verb} again: if that message has arrived, no other is ${done}, and you are told.`
    : `${obstacle}, so look for it before you ${verb.toLowerCase()} it again.`;
  const sent = `${isOwn ? "you" : "another user"} sent at ${formatTime(attempt.sentAt)}`;
  return `It is not known whether the message that ${sent} was ${done}. ${cure}`;
}

/**
 * @param {Outcome} outcome
 * @param {string} done
 */
function outcomeNote({ kind, earlier, messageID }, done) {
  const first = earlier && `The try at ${formatTimeOfDay(earlier.sentAt)}`;
  const history =
    kind === "repeated"
      ? `${first} had arrived, so the message is as it was sent then, and no other was ${done}. `
      : first && `${first} had not arrived, and this one has. `;
  const trace = seesAll() && [" ", link("Trace", pageURL(["explain"], { id: messageID }))];
  return note(history, "Last message id: ", h("code", {}, messageID), trace);
}
