// Whether the queue manager is active at this page's address and, while it is not, the search for the active instance.

import { call } from "../../api/client.js";
import { APIError, isTemporary } from "../../api/errors.js";
import { readOnce, setCutOff, watch } from "../../ui/live.js";
import { askOthers, isAtOwnAddress, mayAsk, sameViewAt, urlOf } from "./addresses.js";
import { hasUnsavedWork } from "./unsaved.js";

/** @import {InstanceList} from "./addresses.js" */

/** An answer that takes longer, in milliseconds, counts as none until it comes. */
const patience = 4000;

export const contact = {
  /**
   * The last answer from this page's address.
   * @type {InstanceList | undefined}
   */
  own: undefined,
  answeredAt: 0,
  isSilent: false,
  /**
   * What the other instances have just said, while the console is cut off.
   * @type {InstanceList[]}
   */
  others: [],
  /** The console does not move by itself, since the user would lose something. */
  isHeld: false,
};

export const isCutOff = () => contact.isSilent || contact.own?.active !== contact.own?.instance;

/** Returns the best current account of the instances, if anybody gives one. */
export function currentList() {
  const { own, others, isSilent } = contact;
  return isSilent ? (others.find(isFromActive) ?? others.find((list) => list.active) ?? others.at(0)) : own;
}

/** @param {InstanceList} list */
const isFromActive = (list) => list.active === list.instance;

/** @type {AbortController | undefined} */
let search;

/** @param {() => void} onCheck It is called each time that `contact` has been brought up to date. */
export function watchContact(onCheck) {
  /** @param {boolean} isSilent */
  function record(isSilent) {
    contact.isSilent = isSilent;
    setCutOff(isCutOff());
    if (isCutOff()) startSearch();
    else endSearch();
    onCheck();
  }
  watch(new AbortController().signal, async (signal) => {
    const late = setTimeout(() => record(true), patience);
    const hasAnswered = await askOwn(signal);
    clearTimeout(late);
    record(!hasAnswered);
  });
}

/** @param {AbortSignal} signal */
async function askOwn(signal) {
  try {
    contact.own = await call("GET", "instances", { signal });
  } catch (error) {
    if (!(error instanceof APIError) || isTemporary(error)) return false;
    if (error.status === 404) contact.own = { instances: [], console: "of an older release" };
  }
  contact.answeredAt = Date.now();
  return true;
}

function startSearch() {
  if (search) return;
  search = new AbortController();
  readOnce(search.signal, searchOnce, 1000);
}

function endSearch() {
  search?.abort();
  search = undefined;
  contact.others = [];
}

let isLeaving = false;

/**
 * At any address but the instance's own, the console stays, and waits for that address to lead to the active instance.
 * @param {AbortSignal} signal
 */
async function searchOnce(signal) {
  const { own } = contact;
  if (!own?.instance) return;
  const others = isAtOwnAddress(own) ? await askOthers(own) : [];
  if (signal.aborted) return;
  contact.others = others;
  contact.isHeld = hasUnsavedWork();
  const leave = isAtOwnAddress(own) && wayOn(own, others);
  if (!leave || contact.isHeld || isLeaving) return;
  isLeaving = true; // To begin again would cancel a slow navigation.
  leave();
}

/**
 * @param {InstanceList} own
 * @param {InstanceList[]} others
 */
function wayOn(own, others) {
  // If the active instance cannot be asked from here, a standby that knows of it can lead on.
  const knowsAnother = (/** @type {InstanceList} */ list) => list.active && list.active !== own.instance;
  const next = others.find(isFromActive) ?? (contact.isSilent ? others.find(knowsAnother) : undefined);
  const url = next && urlOf(own, next.instance);
  if (url) return () => location.replace(sameViewAt(url));
  // A page that is served anew may ask every instance that has been heard from since.
  const activeURL = urlOf(own, own.active);
  if (!contact.isSilent && activeURL && !mayAsk(activeURL)) return () => location.reload();
  return undefined;
}
