// How a mark in any plot of rules answers to the pointer.

import { BASIC_MEASURES, MEASURES } from "../app/measures.js";
import { linkTo } from "../app/route.js";
import { ruleSentence, ruleTitle } from "../app/rule-text.js";

export function historyLink({ antecedent, consequent }) {
  return linkTo("drift", { antecedent, consequent });
}

export function ruleMark(rule, value) {
  return { value, lines: () => ruleLines(rule), link: () => historyLink(rule) };
}

export const MARK_TOOLTIP = { lines: ({ data }) => data.lines() };

function ruleLines(rule) {
  const figures = BASIC_MEASURES.map(
    (name) => `${MEASURES[name].label} ${MEASURES[name].format(rule[name])}`,
  );
  return [ruleTitle(rule), ruleSentence(rule), figures.join(" · ")];
}
