import { setMemberLoginPrompt } from "./api/memberlogins.js";
import { session } from "./api/session.js";
import { connectionBanner, unservedPage, watchConnection } from "./shell/connection.js";
import { header } from "./shell/header.js";
import { loginWatch, watchLogin } from "./shell/login.js";
import { loginForm } from "./shell/loginform.js";
import { askForMemberLogin } from "./shell/memberlogin.js";
import { pageView, route } from "./shell/router.js";
import { finishSignIn } from "./shell/signin.js";
import { h, mount, redraw } from "./ui/dom.js";
import { toastList } from "./ui/toasts.js";

const content = () => (session.login.qmgr ? pageView() : unservedPage() || (loginWatch?.value && loginForm()));

/** @param {KeyboardEvent} event */
function focusSearch(event) {
  const search = document.querySelector("main input[type=search]");
  const isTyping = event.target instanceof Element && event.target.matches("input, textarea, select, dialog *");
  if (event.key !== "/" || isTyping || !(search instanceof HTMLElement)) return;
  event.preventDefault();
  search.focus();
}

setMemberLoginPrompt(askForMemberLogin);
addEventListener("hashchange", route);
addEventListener("resize", redraw);
addEventListener("keydown", focusSearch);
await finishSignIn();
watchLogin();
watchConnection();
mount(/** @type {HTMLElement} */ (document.getElementById("console")), () => [
  header(),
  connectionBanner(),
  h("main", { tabindex: -1, class: loginWatch?.isStale && "stale" }, content()),
  toastList(),
]);
