// The consoles of the queue manager's other instances, each of which is another origin.

/** @import {Schemas} from "../../api/types.js" */
/** @typedef {Schemas["InstanceList"]} InstanceList */

const probeTimeout = 3000;

/** The instances that were known when this page was served. Its policy admits requests to no others. */
const admitted = document.querySelector("meta[name=ferry-instances]")?.getAttribute("content")?.split(" ") ?? [];

/** @param {string} url */
const originOf = (url) => URL.parse(url.replace("//localhost:", "//127.0.0.1:"))?.origin;

/** @param {string | undefined} url */
export const isThisPage = (url) => Boolean(url && originOf(url) === originOf(location.origin));

/** @param {string | undefined} url */
export const mayAsk = (url) => Boolean(url && admitted.includes(url));

/**
 * @param {InstanceList} list
 * @param {string | undefined} name
 */
export const urlOf = (list, name) => list.instances.find((instance) => instance.name === name)?.url;

/**
 * Whether the page came from the instance's own address, and not through a load balancer, a tunnel or another name.
 * @param {InstanceList} own
 */
export const isAtOwnAddress = (own) => isThisPage(urlOf(own, own.instance));

/**
 * Returns the address of this view at another instance. `moved` tells the console there why it was opened.
 * @param {string} url
 */
export const sameViewAt = (url) => `${url}/?moved${location.hash}`;

/**
 * Asks the other instances what they know, without credentials. An answer also shows that this browser can reach that
 * instance and trusts its certificate.
 * @param {InstanceList} own
 * @returns {Promise<InstanceList[]>}
 */
export async function askOthers(own) {
  const others = own.instances.filter(({ url }) => mayAsk(url) && !isThisPage(url));
  const outcomes = await Promise.allSettled(others.map(ask));
  return outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? [outcome.value] : []));
}

/** @param {Schemas["InstanceSummary"]} instance */
async function ask({ name, url }) {
  const signal = AbortSignal.timeout(probeTimeout);
  const response = await fetch(`${url}/v1/instances`, { credentials: "omit", redirect: "error", signal });
  /** @type {InstanceList} */
  const list = await response.json();
  if (list.instance !== name) throw new Error(`${url} is not instance ${name}.`);
  return list;
}
