// Drift stories as a list, each with its two periods side by side.

import { percent, signed, whole } from "../app/format.js";
import { ruleTitle } from "../app/rule-text.js";
import { html, nothing, repeat } from "../app/screen.js";
import { empty, meter, tag } from "./basics.js";

const CAUSES = {
  association: "These items go together more or less often than they did",
  popularity: "An item sells more or less than it did, and its rules follow",
};

export const findingTitle = (finding) => ruleTitle(finding) || "The whole shop";

export function findingTags({ change, cause, gained }) {
  return html`${tag(change, gained > 0 ? "good" : "bad")} ${tag(cause, "", CAUSES[cause])}`;
}

export function gain({ gained }) {
  return html`<span class="gain ${gained > 0 ? "good" : "bad"}" title="Baskets gained or lost">
    ${signed(gained)}
  </span>`;
}

/** The values of the address that show a finding's history. */
export function findingValues({ antecedent, consequent, subject }) {
  return { antecedent, consequent, shop: subject === "shop" };
}

/** `link` gives a finding's address. */
export function storyList(report, link, current = null) {
  if (!report.stories.length) {
    return empty(
      report.status === "ok" ? "Nothing has changed" : "Nothing to compare",
      report.summary,
    );
  }
  const row = (story) => {
    const [main] = story.findings;
    return html`<li>
      <a class="story" href=${link(main)} aria-current=${story === current}>
        <span class="title">${findingTitle(main)}</span>
        ${gain(story)}
        <span>${findingTags(story)}</span>
        ${main.subject === "shop" ? html`<span class="note wide">${main.sentence}</span>` : sides(main)}
      </a>
    </li>`;
  };
  return html`<ul class="rows">
    ${repeat(report.stories, (story) => story.key, row)}
  </ul>`;
}

function sides({ cause, reference, recent }) {
  const name = cause === "association" ? "confidence" : "support";
  const top = Math.max(reference[name], recent[name]) || 1;
  const side = (label, counts, tone) => {
    const among = cause === "association" ? counts.antecedent : counts.baskets;
    return html`<span>${label}</span>${meter(counts[name] / top, tone)}
      <span>${whole(counts.together)} of ${whole(among)}</span>
      <b>${among ? percent(counts[name]) : nothing}</b>`;
  };
  return html`<span class="sides wide">
    ${side("Before", reference, "before")}${side("Recent", recent, "")}
  </span>`;
}
