// Plots over time: a rule's measure with its band, and the monitor's looks.

import * as format from "../app/format.js";
import { MEASURES } from "../app/measures.js";
import { colour } from "../app/theme.js";
import { bars, GRID, timeAxis, UP_TO_ALL, valueAxis } from "./axes.js";

export function historyPlot({ points, step }, name, report, width) {
  const measure = MEASURES[name];
  const band = (point) => point[`${name}_band`];
  const line = (id, value, more) => ({
    id,
    type: "line",
    data: points.map((point) => [point.time, point[name] === null ? null : value(point)]),
    showSymbol: false,
    silent: true,
    lineStyle: { width: 0 },
    ...more,
  });
  const hidden = { stack: "band", symbol: "none" };
  const accent = colour("accent");
  const isDated = report?.reference.start && report.recent.start;
  const endsLater = isDated && Date.parse(report.recent.end) > Date.parse(points.at(-1).time);
  return {
    grid: { ...GRID, top: 24, right: 44 },
    xAxis: { ...timeAxis(width), max: endsLater ? report.recent.end : null },
    yAxis: valueAxis(measure.format, name === "lift" ? { max: null } : UP_TO_ALL),
    series: [
      line("value", (point) => point[name], {
        lineStyle: { width: 2, color: accent },
        itemStyle: { color: accent },
        showSymbol: true, // a step between two empty ones has no line to show it
        symbol: "circle",
        symbolSize: 3,
        markArea: {
          silent: true,
          label: { color: colour("muted"), opacity: 1, padding: [0, 3] },
          data: isDated ? periods(report) : [],
        },
      }),
      line("low", (point) => band(point)[0], hidden),
      line("band", (point) => band(point)[1] - band(point)[0], {
        ...hidden,
        areaStyle: { color: accent, opacity: 0.18 },
      }),
    ],
    tooltip: {
      trigger: "axis",
      lines: ({ dataIndex }) => {
        const point = points[dataIndex];
        const range = band(point)?.map(measure.format).join(" to ");
        const among = name === "support" ? point.baskets : point.antecedent;
        return [
          `The ${format.step(step)} from ${format.moment(point.time)}`,
          `${measure.label} ${measure.format(point[name])}${range ? ` (${range})` : ""}`,
          `${format.whole(point.together)} of ${format.plural(among, "basket")}`,
        ];
      },
    },
  };
}

/** The labels meet at the periods' border, so that short periods do not overlap them. */
function periods({ reference, recent }) {
  const shade = (name, { start, end }, tone, label) => [
    { name, label, xAxis: start, itemStyle: { color: colour(tone), opacity: 0.1 } },
    { xAxis: end },
  ];
  return [
    shade("Before", reference, "muted", { position: ["100%", -16], align: "right" }),
    shade("Recent", recent, "accent", { position: [0, -16], align: "left" }),
  ];
}

export function looksPlot({ looks }, width) {
  return {
    grid: GRID,
    xAxis: timeAxis(width),
    yAxis: valueAxis(format.whole, { minInterval: 1, splitNumber: 3 }),
    series: [bars(looks.map((look) => [look.time, look.stories]))],
    tooltip: {
      trigger: "axis",
      lines: ({ dataIndex }) => {
        const { time, status, stories } = looks[dataIndex];
        const found = status === "ok" ? format.plural(stories, "change") : "Too little data";
        return [format.moment(time), found];
      },
    },
  };
}
