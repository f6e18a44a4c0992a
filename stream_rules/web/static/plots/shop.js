// The overview's plots.

import * as format from "../app/format.js";
import { linkTo } from "../app/route.js";
import { colour } from "../app/theme.js";
import { axis, bars, GRID, timeAxis, valueAxis } from "./axes.js";

const MOST_SIZES = 50;

export function activityPlot({ points, step }, width) {
  return {
    grid: GRID,
    xAxis: timeAxis(width),
    yAxis: valueAxis(format.compact, { minInterval: 1 }),
    series: [bars(points.map((point) => [point.time, point.baskets]))],
    tooltip: {
      trigger: "axis",
      lines: ({ dataIndex }) => {
        const { time, baskets, mean_size } = points[dataIndex];
        return [
          `The ${format.step(step)} from ${format.moment(time)}`,
          format.plural(baskets, "basket"),
          `Mean size ${format.decimal(mean_size)}`,
        ];
      },
    },
  };
}

/** The largest baskets share the last bar. */
export function sizesPlot({ sizes }) {
  const largest = sizes.at(-1)?.size ?? 1;
  const counts = Array(Math.min(largest, MOST_SIZES)).fill(0);
  for (const { size, baskets } of sizes) counts[Math.min(size, MOST_SIZES) - 1] += baskets;
  const labels = counts.map((_, index) => String(index + 1));
  const data = counts.map((value) => ({ value }));
  if (largest > MOST_SIZES) {
    labels[MOST_SIZES - 1] += "+";
    data[MOST_SIZES - 1].itemStyle = { color: colour("edge") };
  }
  return {
    grid: GRID,
    xAxis: axis("category", {
      data: labels,
      axisLabel: { showMaxLabel: true },
    }),
    yAxis: valueAxis(format.compact, { minInterval: 1 }),
    series: [bars(data)],
    tooltip: {
      trigger: "axis",
      lines: ({ name, value }) => [`Size ${name}`, format.plural(value, "basket")],
    },
  };
}

export function itemsPlot({ items }, width) {
  const names = items.map((row) => row.name ?? row.item);
  const data = items.map(({ item, support }) => ({
    value: support,
    link: () => linkTo("lookup", { item }),
  }));
  const label = {
    show: true,
    position: "right",
    color: colour("muted"),
    formatter: ({ value }) => format.percent(value),
  };
  return {
    grid: { ...GRID, top: 0, right: 48 },
    xAxis: valueAxis(format.percent, { splitNumber: 3 }),
    yAxis: axis("category", {
      data: names,
      inverse: true,
      axisLabel: { color: colour("text"), width: width * 0.42, overflow: "truncate", interval: 0 },
    }),
    series: [bars(data, { label, cursor: "pointer", barMaxWidth: 16 })],
    tooltip: {
      lines: ({ dataIndex }) => [names[dataIndex], format.plural(items[dataIndex].count, "basket")],
    },
  };
}
