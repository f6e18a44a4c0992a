// Says what an action did, and offers to undo it.

import { html, nothing, redraw } from "../app/screen.js";
import { button } from "./basics.js";

const SHOWN_FOR = 12_000;

let shown = null;
let timer;

export function announce(text, undo = null) {
  clearTimeout(timer);
  shown = text && { text, undo };
  if (shown) timer = setTimeout(announce, SHOWN_FOR);
  redraw();
}

export function toast() {
  return html`<div class="toast" role="status">
    ${
      shown
        ? html`<div>
            <span>${shown.text}</span>
            ${shown.undo ? button("Undo", shown.undo) : nothing}
            <button aria-label="Dismiss" @click=${() => announce()}>×</button>
          </div>`
        : nothing
    }
  </div>`;
}
