// #/objects/KIND lists objects or, with `new`, creates one, and #/objects/KIND/NAME is one. A shared definition has `cluster`.

import { pageURL, parameter } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { note, tabs } from "../../ui/elements.js";
import { show } from "../../ui/live.js";
import { PageContext } from "../../ui/page.js";
import { objectPage } from "./edit.js";
import { Kind, kinds } from "./kinds.js";
import { listPage } from "./list.js";
import { newObjectPage } from "./new.js";

/** @import {Schemas} from "../../api/types.js" */
/** @import {Child} from "../../ui/dom.js" */
/** @import {Live} from "../../ui/live.js" */
/** @import {Page} from "../../ui/page.js" */

/**
 * @param {PageContext} context
 * @param {Kind} kind
 * @returns {() => Child}
 */
function open(context, kind) {
  const name = kind.id === "qmgr" ? context.member : context.names[1];
  if (name) return objectPage(context, kind, name);
  return parameter("new") ? newObjectPage(context, kind) : listPage(context, kind);
}

/**
 * The router keeps a page while only the query changes. Here the query chooses among pages, each with its own watches.
 * @param {PageContext} context
 * @returns {(kind: Kind) => Child}
 */
function innerPages({ member, names, signal }) {
  /** @type {{key: string, leave: AbortController, view: () => Child} | undefined} */
  let current;
  return (kind) => {
    const key = JSON.stringify([kind.cluster, parameter("new"), parameter("like")]);
    if (current?.key !== key) {
      current?.leave.abort();
      const leave = new AbortController();
      current = {
        key,
        leave,
        view: open(new PageContext(member, names, AbortSignal.any([signal, leave.signal])), kind),
      };
    }
    return h("div", { class: "stack", key }, current.view());
  };
}

/**
 * Without `cluster`, the address is that of the member's first.
 * @param {PageContext} context
 * @param {string} id
 * @param {(kind: Kind) => Child} inner
 */
function inCluster(context, id, inner) {
  /** @type {Live<{clusters: Pick<Schemas["Cluster"], "name">[]}>} */
  const live = context.watch((signal) => context.call("GET", "clusters", { query: { fields: "name" }, signal }), {
    pause: Infinity,
  });
  return () =>
    show(live, ({ clusters }) => {
      if (clusters.length === 0) return note(`${context.member} is in no cluster, so it has no shared definitions.`);
      const chosen = parameter("cluster") || clusters[0].name;
      return [
        clusters.length > 1 && tabs(clusters.map(({ name }) => [name, new Kind(id, name).listURL(), name === chosen])),
        inner(new Kind(id, chosen)),
      ];
    });
}

/** @type {Page} */
export function objectsPage(context) {
  const [id = "queues", name] = context.names;
  const inner = innerPages(context);
  const unknown = () => note("There is no such kind of object.");
  const body = !Object.hasOwn(kinds, id)
    ? unknown
    : kinds[id].shares
      ? inCluster(context, id, inner)
      : () => inner(new Kind(id));
  return () =>
    h(
      "div",
      { class: name || parameter("new") ? "objects form" : "objects" },
      tabs(Object.entries(kinds).map(([other, { title }]) => [title, pageURL(["objects", other]), other === id])),
      body(),
    );
}
