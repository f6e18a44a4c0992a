// What the plots have in common.

import { decimal } from "../app/format.js";
import { colour } from "../app/theme.js";

export const GRID = { left: 8, right: 16, top: 16, bottom: 8, outerBoundsMode: "same" };
export const NARROW = 600;

export function axis(type, { axisLabel, ...more } = {}) {
  const hasLines = type === "value" || type === "log";
  return {
    type,
    axisLine: { show: !hasLines, lineStyle: { color: colour("line") } },
    axisTick: { show: false },
    axisLabel: { color: colour("muted"), hideOverlap: true, ...axisLabel },
    splitLine: { show: hasLines, lineStyle: { color: colour("line") } },
    nameLocation: "middle",
    nameGap: 28,
    nameTextStyle: { color: colour("muted") },
    ...more,
  };
}

export function timeAxis(width) {
  const formatter = { year: "{yyyy}", month: "{MMM}", day: "{d} {MMM}" };
  return axis("time", { splitNumber: width < NARROW ? 3 : 5, axisLabel: { formatter } });
}

/** Rounding the scale up must not take a share past 100%. */
export const UP_TO_ALL = { max: ({ max }) => (max > 0.7 ? 1 : null) };

export function valueAxis(format, more = {}) {
  return axis("value", { axisLabel: { formatter: format }, ...more });
}

export function bars(data, more = {}) {
  const itemStyle = { color: colour("accent"), borderRadius: 2 };
  return { id: "bars", type: "bar", data, itemStyle, barMaxWidth: 32, cursor: "default", ...more };
}

/** Lift spans several powers of ten, so it is shaded by its logarithm. */
export const shadeOf = (rule) => Math.log(rule.lift);

/** The legend and the colours of data that hold `shadeOf` at the index `dimension`. */
export function liftShades(rules, dimension) {
  const shades = rules.map(shadeOf);
  const [min, max] = [Math.min(...shades), Math.max(...shades)];
  return {
    type: "continuous",
    dimension,
    min: min === max ? min - 1e-9 : min,
    max,
    text: [decimal(Math.exp(max)), `Lift ${decimal(Math.exp(min))}`],
    hoverLink: false,
    orient: "horizontal",
    right: 8,
    top: 0,
    itemWidth: 10,
    textStyle: { color: colour("muted") },
    inRange: { color: ["lift-low", "lift-middle", "lift-high"].map(colour) },
  };
}
