import { button, form, poll, submit } from "./actions.js";
import { APIError, call, pageURL, session } from "./api.js";
import { deadLetters } from "./deadletters.js";
import { field, h, render } from "./dom.js";
import { explain } from "./explain.js";
import { mqsc } from "./mqsc.js";
import { overview } from "./overview.js";
import { queue } from "./queue.js";
import { queues } from "./queues.js";
import { finishSignIn, signInForm } from "./signin.js";
import { topics } from "./topics.js";

/** @import {Cluster, PageContext} from "./types.js" */

/** @type {{path: string, title: string, show: (visit: PageContext) => void}[]} */
const pages = [
  { path: "", title: "Overview", show: overview },
  { path: "queues", title: "Queues", show: (context) => (context.name ? queue : queues)(context) },
  { path: "dead-letters", title: "Dead letters", show: deadLetters },
  { path: "topics", title: "Topics", show: topics },
  { path: "explain", title: "Route and trace", show: explain },
  { path: "mqsc", title: "MQSC", show: mqsc },
];

const [main, nav, sessionBar] = ["main", "nav", "#session"].map(
  (selector) => /** @type {HTMLElement} */ (document.querySelector(selector)),
);
let context = new AbortController();

/** Ends whatever the last page was doing. */
function leavePage() {
  context.abort();
  context = new AbortController();
  document.querySelector("dialog")?.close();
  main.replaceChildren();
}

function themeButton() {
  return button(
    "◐",
    () => {
      const { dataset } = document.documentElement;
      const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
      localStorage.theme = dataset.theme = dark ? "light" : "dark";
    },
    { "aria-label": "Switch between light and dark", title: "Light or dark" },
  );
}

/** @param {string} path */
function memberChoice(path) {
  const { qmgr } = session.login;
  const choice = h("select", { "aria-label": "Queue manager", "data-key": "member" });
  const setOptions = (/** @type {string[]} */ names) => {
    render(
      choice,
      ...[...new Set([qmgr, session.member || qmgr, ...names])].sort().map((name) => h("option", {}, name)),
    );
    choice.value = session.member || qmgr;
  };
  setOptions([]);
  call("GET", "clusters", { member: "" })
    .then((answer) =>
      setOptions(
        /** @type {{clusters: Cluster[]}} */ (answer).clusters.flatMap((cluster) =>
          cluster.members.map((member) => member.name),
        ),
      ),
    )
    .catch(() => {}); // Then there is only this one to choose.
  choice.onchange = () => {
    location.hash = pageURL(path, "", { on: choice.value });
  };
  return choice;
}

function showPage() {
  if (!session.login.qmgr) return;
  leavePage();
  const [, path = "", name = "", search] = /^#\/([^/?]*)\/?([^?]*)\??(.*)/.exec(location.hash) ?? [];
  const query = new URLSearchParams(search);
  const member = query.get("on") ?? "";
  const seesAll = ["admin", "reader"].includes(session.login.role);
  const offered = pages.filter((page) => seesAll || ["queues", "mqsc"].includes(page.path));
  const page = offered.find((page) => page.path === path) ?? offered[0];
  session.member = member === session.login.qmgr ? "" : member;
  document.title = `${page.title} · ${session.member || session.login.qmgr} · Ferry`;
  render(
    nav,
    ...offered.map((other) =>
      h(
        "a",
        { href: pageURL(other.path), "aria-current": other === page && "page", "data-key": other.title },
        other.title,
      ),
    ),
  );
  render(
    sessionBar,
    seesAll && memberChoice(page.path),
    themeButton(),
    session.login.user &&
      button(`Log out ${session.login.user}`, async () => {
        await call("DELETE", "login", { member: "" });
        showLogin();
      }),
  );
  if (document.activeElement === document.body) main.focus({ preventScroll: true });
  page.show({ main, name: new URLSearchParams("n=" + name).get("n") ?? "", query, signal: context.signal });
}

/** @param {string} [failure] Why the last sign-in failed. */
function showLogin(failure = "") {
  leavePage();
  session.login = { user: "", role: "", qmgr: "" };
  render(nav);
  render(sessionBar, themeButton());
  const user = h("input", { name: "username", autocomplete: "username", autocapitalize: "none" });
  const password = h("input", { name: "password", type: "password", autocomplete: "current-password", required: true });
  const heading = h("h1", {}, "Log in");
  main.append(
    h(
      "div",
      { class: "card login stack" },
      heading,
      form(
        async () => {
          await call("POST", "login", { body: { username: user.value.trim(), password: password.value }, member: "" });
          start();
        },
        field("User", user),
        field("Password or token", password),
        submit("Log in"),
      ),
    ),
  );
  user.focus();
  signInForm(failure).then((offer) => offer && heading.after(offer));
}

function start() {
  poll(2000, context.signal, async (signal) => {
    try {
      session.login = await call("GET", "login", { member: "", signal });
      showPage();
    } catch (error) {
      if (!(error instanceof APIError && error.status === 401)) throw error;
      showLogin();
    }
  });
}

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
addEventListener("hashchange", showPage);
addEventListener("logout", () => session.login.qmgr && showLogin());
addEventListener("keydown", (event) => {
  const search = main.querySelector("input[type=search]");
  if (event.key === "/" && search instanceof HTMLElement && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    search.focus();
  }
});
finishSignIn().then(start, (/** @type {Error} */ error) => showLogin(error.message));
