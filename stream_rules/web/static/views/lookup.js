// Build a cart, and read why each item is suggested for it.

import * as format from "../app/format.js";
import { watch } from "../app/live.js";
import { learnRows, nameOf, namesOf } from "../app/names.js";
import { linkWith, route, update } from "../app/route.js";
import { ruleSentence } from "../app/rule-text.js";
import { html, nothing, repeat } from "../app/screen.js";
import { answered, button, card, empty, meter, tag } from "../parts/basics.js";
import { checkField, choiceField, itemSearch, itemsField, itemsIn } from "../parts/fields.js";
import { historyLink } from "../plots/rule-marks.js";
import { edit, merchandisingCard, watchEdits } from "./merchandising.js";

const SORTS = [
  ["", "Best first"],
  ["lift", "Lift"],
  ["confidence", "Confidence"],
];
const SOURCES = {
  pinned: ["Pinned", "You pinned it to an item in this cart."],
  popular: ["Best seller", "It fills the list; no rule speaks for it."],
  category: ["From its category"],
};

export function lookupView() {
  const cart = itemsIn("item");
  return html`<div class="lookup">
    ${card(
      "Cart",
      "Add one item, or several",
      html`${itemsField("Add an item", "item")} ${choiceField("Order", "sort", SORTS)}
      ${checkField("Fill with best sellers", "fill")}`,
    )}
    <div class="stack">
      ${cart.length ? suggestions(cart) : starters()} ${cart.length === 1 ? bundles(cart) : nothing}
    </div>
    ${merchandisingCard()}
  </div>`;
}

function starters() {
  const link = ({ item, name }) =>
    html`<li><a class="chip" href=${linkWith({ item })}>${name ?? item}</a></li>`;
  const list = ({ items }) => {
    learnRows(items);
    return empty(
      "The cart is empty",
      html`Search for an item, or start with a best seller.
        <ul class="chips actions">
          ${repeat(items, (row) => row.item, link)}
        </ul>`,
    );
  };
  return card("Suggestions", "", answered(watch("starters", "items", { limit: 12 }), list));
}

function suggestions(cart) {
  const { params } = route;
  const asked = { item: cart, sort: params.get("sort"), fill: params.get("fill") };
  const list = ({ recommendations, reason }) => {
    learnRows(recommendations);
    if (!recommendations.length) return empty("Nothing to suggest", format.sentence(reason));
    return html`<ol class="rows">
      ${repeat(
        recommendations,
        (row) => row.item,
        (row) => suggestion(row, cart),
      )}
    </ol>`;
  };
  const pin = (consequent) => edit("pins", { antecedent: cart.at(-1), consequent });
  return card(
    "Suggestions",
    `What a shopper with ${namesOf(cart, " and ")} is shown`,
    html`${answered(watch("suggestions", "recommendations", asked, 1), list)}
    ${itemSearch(`Pin another item to ${nameOf(cart.at(-1))}`, pin)}`,
  );
}

function suggestion(row, cart) {
  const { item, name, image, price, source } = row;
  const [label, reason] = SOURCES[source] ?? [];
  const rule = row.antecedent && { ...row, consequent: [item] };
  return html`<li class="suggestion">
    ${image ? html`<img src=${image} alt="" loading="lazy" />` : nothing}
    <div class="text">
      ${rule ? html`<a class="title" href=${historyLink(rule)}>${name}</a>` : html`<span class="title">${name}</span>`}
      ${price === undefined ? nothing : tag(`price ${format.price(price)}`)}
      ${label ? tag(label, source === "pinned" ? "accent" : "") : nothing}
      <p class="note">${rule ? ruleSentence(rule) : reason}</p>
    </div>
    ${rule ? strength(rule) : nothing} ${actions(row, cart)}
  </li>`;
}

function strength({ confidence }) {
  return html`<span class="strength" title="Confidence">
    <b>${format.percent(confidence)}</b>${meter(confidence)}
  </span>`;
}

function actions({ item, antecedent: cited }, cart) {
  const pin = watchEdits().data?.pins.find(
    (one) => one.consequent === item && cart.includes(one.antecedent),
  );
  const antecedent = cited?.find((one) => cart.includes(one)) ?? cart.at(-1);
  const pair = { antecedent, consequent: item };
  const owner = nameOf(antecedent);
  return html`<span class="actions">
    ${button("Add", () => update({ item: [...cart, item] }), "Add it to the cart")}
    ${button(
      pin ? "Unpin" : "Pin",
      () => edit("pins", pin ?? pair, !pin),
      pin ? nothing : `Suggest it first with ${owner}`,
    )}
    ${button("Hide here", () => edit("hidden_rules", pair), `Never suggest it with ${owner}`)}
    ${button("Hide everywhere", () => edit("hidden_items", { item }), "Never suggest it")}
  </span>`;
}

function bundles([item]) {
  const row = (bundle) => {
    learnRows(bundle.items);
    const rule = { ...bundle, antecedent: [item], consequent: bundle.items.map((one) => one.item) };
    return html`<li class="suggestion">
      <div class="text">
        <span class="title">${namesOf(rule.consequent)}</span>
        <p class="note">${ruleSentence(rule)}</p>
      </div>
      ${strength(rule)}
    </li>`;
  };
  const list = (data) =>
    data.bundles.length
      ? html`<ul class="rows">
          ${data.bundles.map(row)}
        </ul>`
      : empty("No bundle", format.sentence(data.reason));
  return card(
    "Bundles",
    "Two more items that go with this one together",
    answered(watch("bundles", "bundles", { item, limit: 3 }), list),
  );
}
