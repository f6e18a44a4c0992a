// Antecedents down the side, consequents along the bottom, and a cell for each rule.

import { namesOf } from "../app/names.js";
import { colour } from "../app/theme.js";
import { axis, GRID, liftShades, NARROW, shadeOf } from "./axes.js";
import { MARK_TOOLTIP, ruleMark } from "./rule-marks.js";

const ROWS = 24;
const COLUMN_WIDTH = 44;

export function matrixPlot({ rules }, width) {
  const [rows, columns] = [new Map(), new Map()];
  const mostColumns = Math.max(Math.floor(width / COLUMN_WIDTH) - 4, 8);
  const fits = (places, key, most) => places.has(key) || places.size < most;
  const place = (places, key) => places.get(key) ?? places.set(key, places.size).size - 1;
  const [shown, data] = [[], []];
  for (const rule of rules) {
    const [left, right] = [rule.antecedent, rule.consequent].map((side) => JSON.stringify(side));
    if (fits(rows, left, ROWS) && fits(columns, right, mostColumns)) {
      shown.push(rule);
      data.push(ruleMark(rule, [place(columns, right), place(rows, left), shadeOf(rule)]));
    }
  }
  const side = (places, axisLabel, more) =>
    axis("category", {
      data: [...places.keys()].map((key) => namesOf(JSON.parse(key))),
      splitLine: { show: true, interval: 0, lineStyle: { color: colour("line") } },
      axisLabel: {
        color: colour("text"),
        interval: 0,
        hideOverlap: false,
        overflow: "truncate",
        ...axisLabel,
      },
      ...more,
    });
  return {
    grid: { ...GRID, top: 40 },
    xAxis: side(columns, { rotate: width < NARROW ? 90 : 40, width: 150 }),
    yAxis: side(rows, { width: width * (width < NARROW ? 0.4 : 0.28) }, { inverse: true }),
    visualMap: liftShades(shown, 2),
    series: [
      {
        id: "cells",
        type: "heatmap",
        data,
        itemStyle: { borderColor: colour("card"), borderWidth: 2 },
      },
    ],
    tooltip: MARK_TOOLTIP,
  };
}
