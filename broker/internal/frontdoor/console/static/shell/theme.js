import { h } from "../ui/dom.js";

const { dataset } = document.documentElement;
if (localStorage.theme) dataset.theme = localStorage.theme;

function switchTheme() {
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = dataset.theme = isDark ? "light" : "dark";
}

export const themeButton = () =>
  h("button", { onclick: switchTheme, "aria-label": "Switch between light and dark", title: "Light or dark" }, "◐");
