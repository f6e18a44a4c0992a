// A rule in words.

import { decimal, whole } from "./format.js";
import { namesOf } from "./names.js";

export function ruleTitle({ antecedent, consequent }) {
  return [antecedent, consequent]
    .filter((side) => side.length)
    .map((side) => namesOf(side))
    .join(" → ");
}

export function ruleSentence({ antecedent, consequent, count, confidence, lift }) {
  const among = whole(count / confidence);
  const [left, right] = [antecedent, consequent].map((side) => namesOf(side, " and "));
  return (
    `${whole(count)} of the ${among} baskets with ${left} also had ${right}: ` +
    `${decimal(lift)} times the usual rate.`
  );
}

export const ruleKey = (rule) => JSON.stringify([rule.antecedent, rule.consequent]);
