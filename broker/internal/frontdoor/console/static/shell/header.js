import { session } from "../api/session.js";
import { button } from "../ui/actions.js";
import { pageURL } from "../ui/address.js";
import { h } from "../ui/dom.js";
import { logOut } from "./login.js";
import { memberChoice } from "./memberchoice.js";
import { offeredPages } from "./pages.js";
import { currentSection } from "./router.js";
import { themeButton } from "./theme.js";

export function header() {
  const { qmgr, user } = session.login;
  return h(
    "header",
    {},
    h("button", { class: "skip", onclick: () => document.querySelector("main")?.focus() }, "Skip the menu"),
    h(
      "a",
      { class: "brand", href: "#/" },
      h("img", { src: "console/ferry.svg", alt: "", width: 26, height: 26 }),
      "Ferry",
    ),
    h("nav", { class: "tabs", "aria-label": "Pages" }, qmgr && menu()),
    h("div", { id: "session" }, qmgr && memberChoice(), themeButton(), user && button(`Log out ${user}`, logOut)),
  );
}

const menu = () =>
  offeredPages()
    .filter((page) => page.under === undefined)
    .map(({ path, title }) =>
      h(
        "a",
        { key: path, href: pageURL([path]), "aria-current": path === currentSection() ? "page" : undefined },
        title,
      ),
    );
