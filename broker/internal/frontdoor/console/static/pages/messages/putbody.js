// The body of the put form: typed text, a file, or none.

import { path } from "../../api/client.js";
import { session } from "../../api/session.js";
import { field, select } from "../../ui/controls.js";
import { h } from "../../ui/dom.js";
import { row } from "../../ui/elements.js";
import { plural } from "../../ui/format.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {PageContext} from "../../ui/page.js" */

/** No MAXMSGL is larger. */
const longestMessage = 100 * 2 ** 20;

/** @type {[string, string][]} */
const sources = [
  ["text", "Typed text"],
  ["file", "A file"],
  ["none", "No body"],
];

export class BodyFields {
  #source = "text";
  #text = "";
  /** It counts the files that were put, so that each leaves a new, empty control. */
  #filesPut = 0;
  #context;
  #queue;

  /**
   * @param {PageContext} context
   * @param {string} [queue]
   */
  constructor(context, queue) {
    this.#context = context;
    this.#queue = queue;
  }

  view() {
    const source = select(sources, {
      value: this.#source,
      oninput: (event) => (this.#source = event.currentTarget.value),
    });
    const text = h("textarea", {
      rows: 5,
      spellcheck: "false",
      value: this.#text,
      oninput: (event) => (this.#text = event.currentTarget.value),
    });
    return [
      row(
        h("label", {}, "Body from", source),
        this.#source === "file" &&
          h("input", { type: "file", name: "file", key: this.#filesPut, "aria-label": "File to send" }),
      ),
      this.#source === "text" && field("Message text", text),
    ];
  }

  /**
   * Returns the body's fields of a put, and a function that takes that body out of the form.
   * @param {FormData} data
   * @param {Partial<Schemas["Message"]>} descriptor
   */
  async read(data, { ccsid, content_type, format }) {
    if (this.#source !== "file") {
      const text = this.#source === "text" ? this.#text : "";
      if (this.#source === "text" && !text) throw new Error('Type the message\'s text, or choose "No body".');
      if (ccsid && ccsid !== 1208)
        throw new Error("Typed text is UTF-8, which is CCSID 1208. Send a file for another.");
      return { fields: { text }, clear: () => this.#text === text && (this.#text = "") };
    }
    const file = data.get("file");
    if (!(file instanceof File) || !file.name) throw new Error("Choose the file to send.");
    if (file.size === 0) throw new Error(`${file.name} is empty. For an empty message, choose "No body".`);
    await this.#checkSize(file);
    // The browser's guess at the type implies UTF-8, so it gives way to a format or a CCSID.
    const fields = { base64: await base64Of(file), content_type: content_type ?? (ccsid || format ? "" : file.type) };
    return { fields, clear: () => this.#filesPut++ };
  }

  /** @param {File} file */
  async #checkSize({ name, size }) {
    const { member } = this.#context;
    const limits = await Promise.all([
      this.#queue ? this.#limitOf(path`queues/${this.#queue}`, member, `queue ${this.#queue}`) : undefined,
      this.#limitOf("qmgr", member, member),
      this.#context.isLocal ? undefined : this.#limitOf("qmgr", session.login.qmgr, session.login.qmgr),
      { bytes: longestMessage, whose: "any queue manager" },
    ]);
    const exceeded = limits.find((limit) => limit && size > limit.bytes);
    if (!exceeded) return;
    const most = plural(exceeded.bytes, "byte");
    throw new Error(`${name} has ${plural(size, "byte")}, and the MAXMSGL of ${exceeded.whose} allows ${most}.`);
  }

  /**
   * A limit that cannot be read is left to the queue manager.
   * @param {string} resource
   * @param {string} member
   * @param {string} whose
   */
  async #limitOf(resource, member, whose) {
    /** @type {Promise<Schemas["Queue"]>} */
    const answer = this.#context.call("GET", resource, { member });
    const { attributes } = (await answer.catch(() => undefined)) ?? {};
    // A put to a cluster queue may go to another instance.
    const bytes = attributes?.cluster || attributes?.cluster_namelist ? undefined : attributes?.max_message_length;
    return typeof bytes === "number" ? { bytes, whose } : undefined;
  }
}

/**
 * @param {File} file
 * @returns {Promise<string>}
 */
function base64Of(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^[^,]*,/, ""));
    reader.onerror = () => reject(new Error(`${file.name} cannot be read. Choose it again.`));
    reader.readAsDataURL(file.slice());
  });
}
