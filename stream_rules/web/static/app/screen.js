// The page is one function of its state: change the state, then call `redraw`.

export { html, nothing, render, svg } from "../vendor/lit-html/lit-html.js";
export { repeat } from "../vendor/lit-html/directives/repeat.js";

let draw;
let isDue = false;

export function drawWith(drawing) {
  draw = drawing;
  redraw();
}

export function redraw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    const focused = document.activeElement;
    draw();
    // A row that changes its place in a list loses the focus as it moves.
    if (document.activeElement === document.body) focused.focus({ preventScroll: true });
  });
}
