// Light or dark: the system's choice, until the user makes one.

import { redraw } from "./screen.js";

const CHOICE = "stream-rules-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export function theme() {
  return document.documentElement.dataset.theme;
}

export function switchTheme() {
  localStorage.setItem(CHOICE, theme() === "dark" ? "light" : "dark");
  apply();
}

/** A colour of the style sheet, for what is drawn on a canvas. */
export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

function apply() {
  const system = systemIsDark.matches ? "dark" : "light";
  document.documentElement.dataset.theme = localStorage.getItem(CHOICE) ?? system;
  redraw();
}

systemIsDark.addEventListener("change", apply);
apply();
