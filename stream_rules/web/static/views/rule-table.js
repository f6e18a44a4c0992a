// Rules as a table that sorts by its columns.

import { MEASURES, measuresWith } from "../app/measures.js";
import { route, update } from "../app/route.js";
import { ruleKey, ruleSentence, ruleTitle } from "../app/rule-text.js";
import { html, nothing, repeat } from "../app/screen.js";
import { tag } from "../parts/basics.js";
import { historyLink } from "../plots/rule-marks.js";

export function ruleTable(rules) {
  const sort = route.params.get("sort");
  const names = measuresWith(sort);
  return html`<table class="rules">
    <thead>
      <tr>
        <th scope="col">Rule</th>
        ${names.map((name) => heading(name, name === sort))}
      </tr>
    </thead>
    <tbody>
      ${repeat(rules, ruleKey, (rule) => row(rule, names))}
    </tbody>
  </table>`;
}

function heading(name, isSorted) {
  const { label, meaning } = MEASURES[name];
  // The service puts the best first, which for a p-value is the lowest.
  const given = route.params.get("ascending");
  const ascends = given ? given === "true" : name.endsWith("_p");
  const order = ascends ? "ascending" : "descending";
  const sort = () => update({ sort: name, ascending: isSorted && String(!ascends), page: null });
  return html`<th scope="col" aria-sort=${isSorted ? order : nothing}>
    <button title=${meaning} @click=${sort}>${label}</button>
  </th>`;
}

function row(rule, names) {
  return html`<tr>
    <th scope="row">
      <a class="title" href=${historyLink(rule)}>${ruleTitle(rule)}</a>
      ${rule.significant ? nothing : tag("may be chance", "warn", "It is not significant")}
      ${rule.redundant ? tag("redundant", "", "A simpler rule is at least as confident") : nothing}
      <p class="note">${ruleSentence(rule)}</p>
    </th>
    ${names.map((name) => html`<td>${MEASURES[name].format(rule[name])}</td>`)}
  </tr>`;
}
