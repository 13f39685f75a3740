// What has been typed into a form and not saved. It is kept for as long as the browser's tab, apart from secrets.

import { session } from "../../api/session.js";
import { showToast } from "../../ui/toasts.js";
import { normalize, valuesOf } from "./attributes.js";

/** @import {PageContext} from "../../ui/page.js" */
/** @import {Attribute, Values} from "./attributes.js" */
/** @import {Defined, Kind} from "./kinds.js" */

export class Draft {
  /** The name of a new object. */
  name = "";
  /** @type {Values} */
  edits = {};
  /**
   * The object as it was at the first edit.
   * @type {Defined | undefined}
   */
  base;
  /** The tag of the latest version that the user has been made to look at. */
  etag = "";
  /**
   * The edits of each request whose outcome is not known.
   * @type {Values[]}
   */
  unanswered = [];

  /** Why the last save has failed. */
  failure = "";
  wasRestored = false;
  /** The form takes no edits meanwhile, since those would be neither sent nor kept. */
  isSaving = false;

  #key;
  /** @type {Set<string>} */
  #secrets = new Set();

  /**
   * @param {PageContext} context
   * @param {Kind} kind
   * @param {string} subject It tells this form from the kind's others.
   */
  constructor(context, kind, subject) {
    this.#key = JSON.stringify(["draft", session.login.user, context.member, kind.id, kind.cluster, subject]);
    Object.assign(this, JSON.parse(sessionStorage.getItem(this.#key) ?? "{}"));
    this.wasRestored = this.isChanged;
    context.signal.addEventListener("abort", () => {
      if (!this.isChanged || this.isSaving) return;
      showToast(`The ${kind.noun} has not been saved. Go back to its form to find what you have typed.`);
    });
  }

  get isChanged() {
    return this.name !== "" || Object.keys(this.edits).length > 0;
  }

  /** @param {string} name */
  setName(name) {
    if (this.isSaving) return;
    this.name = name;
    this.#store();
  }

  /**
   * @param {Attribute} attribute
   * @param {string | undefined} text Without it, the edit is undone.
   * @param {Defined} [object] The object that is being edited, unless it is new.
   */
  set({ name, secret }, text, object) {
    if (this.isSaving) return;
    if (!this.isChanged) [this.base, this.etag] = [object, object?.etag ?? ""];
    if (secret) this.#secrets.add(name);
    if (text === undefined) delete this.edits[name];
    else this.edits[name] = text;
    this.#store();
  }

  /**
   * Returns the edits to some attributes, as the queue manager would give them back. Those to another type's are left out.
   * @param {Attribute[]} attributes
   * @returns {Values}
   */
  editsTo(attributes) {
    const edited = attributes.filter((a) => a.name in this.edits);
    return Object.fromEntries(edited.map((a) => [a.name, normalize(a, this.edits[a.name])]));
  }

  /** @param {Values} edits */
  noteUnanswered(edits) {
    this.unanswered = [...this.unanswered.slice(-20), edits];
    this.#store();
  }

  /**
   * Returns the attributes that have changed since the first edit, other than by this form's own requests.
   * @param {Attribute[]} attributes
   * @param {Defined} current
   */
  changedByOthers(attributes, current) {
    if (!this.base || !this.isChanged) return [];
    const [before, now] = [valuesOf(this.base), valuesOf(current)];
    const isOwn = (/** @type {Attribute} */ { name, secret }) =>
      this.unanswered.some((edits) => (secret ? name in edits : edits[name] === now[name]));
    return attributes.filter((a) => before[a.name] !== now[a.name] && !isOwn(a));
  }

  clear() {
    Object.assign(this, { name: "", edits: {}, unanswered: [], failure: "", wasRestored: false });
    this.#store();
  }

  #store() {
    if (!this.isChanged) return sessionStorage.removeItem(this.#key);
    const open = (/** @type {Values} */ values) =>
      Object.fromEntries(Object.entries(values).filter(([name]) => !this.#secrets.has(name)));
    const { name, base, etag } = this;
    const kept = { name, base, etag, edits: open(this.edits), unanswered: this.unanswered.map(open) };
    sessionStorage.setItem(this.#key, JSON.stringify(kept));
  }
}
