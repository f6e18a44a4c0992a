// A headline figure, with a sparkline.

import { html, nothing } from "../app/screen.js";

export function figure(label, value, note, series = []) {
  return html`<section class="card figure" aria-label=${label}>
    <h2>${label}</h2>
    <div><strong>${value}</strong>${series.length > 1 ? sparkline(series) : nothing}</div>
    <p class="note">${note}</p>
  </section>`;
}

function sparkline(series) {
  const top = Math.max(...series) || 1;
  const points = series.map((value, x) => `${x},${1 - value / top}`).join(" ");
  const last = series.length - 1;
  return html`<svg viewBox="0 -0.1 ${last} 1.2" preserveAspectRatio="none" aria-hidden="true">
    <polygon points="0,1 ${points} ${last},1"></polygon>
    <polyline points=${points}></polyline>
  </svg>`;
}
