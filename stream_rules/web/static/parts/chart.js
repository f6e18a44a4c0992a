// ECharts in an element that follows its size and the theme, and draws only when its data changes.

import { html } from "../app/screen.js";
import { colour, theme } from "../app/theme.js";

import { empty } from "./basics.js";

const library = import("../vendor/echarts/echarts.esm.min.js");

/**
 * `plot(...inputs, width)` gives the ECharts option; `label` describes it to screen readers.
 * A click on a datum that has a `link` goes there.
 */
export function chart(label, size, plot, ...inputs) {
  const drawing = [plot, theme(), ...inputs];
  return html`<live-chart
    role="img"
    aria-label=${label}
    class=${size}
    .drawing=${drawing}
  ></live-chart>`;
}

/** A chart of an answer's `points` through time, which takes two of them. */
export function timeChart(label, size, plot, data, ...more) {
  if (data.points.length > 1) return chart(label, size, plot, data, ...more);
  return empty(
    "No history yet",
    "All the baskets have the same time, as a file without times gives.",
  );
}

class LiveChart extends HTMLElement {
  #chart = null;
  #wanted = [];
  #drawn = [];
  #sizes = new ResizeObserver(() => {
    this.#chart?.resize();
    this.#draw();
  });

  set drawing(drawing) {
    this.#wanted = drawing;
    if (this.#chart) this.#draw();
  }

  connectedCallback() {
    this.#sizes.observe(this);
  }

  disconnectedCallback() {
    this.#sizes.disconnect();
    this.#chart?.dispose();
    [this.#chart, this.#drawn] = [null, []];
  }

  async #draw() {
    const echarts = await library;
    const wanted = [...this.#wanted, this.clientWidth];
    if (!this.clientWidth || wanted.every((input, index) => input === this.#drawn[index])) return;
    if (!this.#chart) {
      this.#chart = echarts.init(this);
      this.#chart.on("click", ({ data }) => data?.link && location.assign(data.link()));
    }
    const [plot, , ...inputs] = wanted;
    const { tooltip, ...option } = plot(...inputs);
    // Merging keeps an open tooltip and the user's zoom through a live update.
    this.#chart.setOption(
      { ...look(tooltip), ...option },
      { notMerge: plot !== this.#drawn[0], replaceMerge: ["series"] },
    );
    this.#drawn = wanted;
    this.dataset.drawn = plot.name;
  }
}

function look({ lines, ...tooltip }) {
  return {
    animation: false,
    useUTC: true,
    textStyle: { fontFamily: getComputedStyle(document.body).fontFamily },
    tooltip: {
      confine: true,
      backgroundColor: colour("card"),
      borderColor: colour("line"),
      transitionDuration: 0,
      axisPointer: { lineStyle: { color: colour("muted") } },
      formatter: (hovered) => tip(lines([hovered].flat()[0])),
      ...tooltip,
    },
  };
}

/** ECharts would read a string as HTML, so a tooltip is always made of elements. */
function tip(lines) {
  const box = Object.assign(document.createElement("div"), { className: "tip" });
  for (const line of lines) box.appendChild(document.createElement("p")).textContent = line;
  return box;
}

customElements.define("live-chart", LiveChart);
