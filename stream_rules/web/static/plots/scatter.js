// Rules as points: support against confidence, and every measure against every other.

import { compact, percent } from "../app/format.js";
import { MEASURES, measuresWith } from "../app/measures.js";
import { colour } from "../app/theme.js";
import { axis, GRID, liftShades, NARROW, shadeOf, UP_TO_ALL, valueAxis } from "./axes.js";
import { MARK_TOOLTIP, ruleMark } from "./rule-marks.js";

export function scatterPlot({ rules }) {
  return {
    grid: { ...GRID, top: 40, right: 24 },
    xAxis: valueAxis(percent, { name: "Support" }),
    yAxis: valueAxis(percent, { name: "Confidence", nameGap: 48, ...UP_TO_ALL }),
    visualMap: liftShades(rules, 2),
    series: [points(rules, "support", "confidence", 9)],
    tooltip: MARK_TOOLTIP,
  };
}

/** The lower triangle of the matrix: the upper one would only mirror it. */
export function measuresPlot({ rules }, sort, width) {
  const names = measuresWith(sort).filter((name) => name !== "count");
  if (names.length < 4) names.push("leverage");
  const side = names.length - 1;
  const cells = names
    .slice(1)
    .flatMap((y, row) => names.slice(0, row + 1).map((x, column) => ({ x, y, row, column })));
  const margin = (100 * 70) / width;
  const [across, down] = [(100 - margin) / side, 89 / side];
  const scale = (name, isOuter, gridIndex, nameGap) =>
    axis("value", {
      gridIndex,
      nameGap,
      scale: true,

      splitNumber: width < NARROW ? 2 : 4,
      name: isOuter ? MEASURES[name].label : "",
      axisLabel: { show: isOuter, formatter: name === "lift" ? compact : MEASURES[name].format },
      ...(name === "confidence" && { min: 0, max: 1, interval: 0.5 }),
    });
  return {
    grid: cells.map(({ row, column }) => ({
      left: `${margin + column * across}%`,
      top: `${7 + row * down}%`,
      width: `${across - 3}%`,
      height: `${down - 4}%`,
      outerBoundsMode: "none",
      show: true,
      borderColor: colour("line"),
    })),
    xAxis: cells.map(({ x, row }, index) => scale(x, row === side - 1, index, 28)),
    yAxis: cells.map(({ y, column }, index) => scale(y, column === 0, index, 54)),
    visualMap: liftShades(rules, 2),
    series: cells.map(({ x, y }, index) => ({
      ...points(rules, x, y, 5),
      id: index,
      xAxisIndex: index,
      yAxisIndex: index,
    })),
    tooltip: MARK_TOOLTIP,
  };
}

function points(rules, x, y, symbolSize) {
  const strongestLast = rules.toSorted((one, other) => one.lift - other.lift);
  return {
    id: "points",
    type: "scatter",
    symbolSize,
    progressive: 0,
    itemStyle: { opacity: 0.8 },
    data: strongestLast.map((rule) => ruleMark(rule, [rule[x], rule[y], shadeOf(rule)])),
  };
}
