// Items as labels and rules as circles: arrows run from the antecedent through to the consequent.

import { nameOf } from "../app/names.js";
import { linkTo } from "../app/route.js";
import { ruleKey } from "../app/rule-text.js";
import { colour } from "../app/theme.js";
import { liftShades, NARROW, shadeOf } from "./axes.js";
import { layOut } from "./graph-layout.js";
import { MARK_TOOLTIP, ruleMark } from "./rule-marks.js";

const HEIGHT = 620;

export function graphPlot({ rules: all }, width) {
  const rules = all.slice(0, width < NARROW ? 12 : 40);
  const top = Math.max(...rules.map((rule) => rule.support));
  const itemKey = JSON.stringify;
  const items = [...new Set(rules.flatMap((rule) => [...rule.antecedent, ...rule.consequent]))];
  const links = rules.flatMap((rule) => {
    const [id, { lines, link }] = [ruleKey(rule), ruleMark(rule)];
    return [
      ...rule.antecedent.map((item) => ({ source: itemKey(item), target: id, lines, link })),
      ...rule.consequent.map((item) => ({ source: id, target: itemKey(item), lines, link })),
    ];
  });
  const nodes = [
    ...rules.map((rule) => ({
      ...ruleMark(rule, [shadeOf(rule)]),
      id: ruleKey(rule),
      symbolSize: Math.max(30 * Math.sqrt(rule.support / top), 7),
    })),
    ...items.map((item) => ({
      id: itemKey(item),
      symbol: "roundRect",
      symbolSize: 9,
      visualMap: false,
      itemStyle: { color: colour("text") },
      label: { show: true, formatter: () => nameOf(item) },
      lines: () => [nameOf(item)],
      link: () => linkTo("lookup", { item }),
    })),
  ];
  const places = layOut(links, width / HEIGHT);
  return {
    visualMap: liftShades(rules, 0),
    series: [
      {
        id: "graph",
        type: "graph",
        data: nodes.map((node) => ({ ...node, ...places.get(node.id) })),
        links,
        left: 60,
        right: 60,
        top: 60,
        bottom: 50,
        preserveAspect: true,
        roam: width >= NARROW, // on a phone, a swipe must scroll the page
        edgeSymbol: ["none", "arrow"],
        edgeSymbolSize: 7,
        lineStyle: { color: colour("muted"), opacity: 0.7 },
        label: {
          position: "bottom",
          width: 110,
          overflow: "break",
          fontSize: 11,
          color: colour("text"),
          textBorderColor: colour("card"),
          textBorderWidth: 3,
        },
        emphasis: { focus: "adjacency" },
      },
    ],
    tooltip: MARK_TOOLTIP,
  };
}
