// Items' names. An id stands in until its name is known.

import { request } from "./api.js";
import { toQuery } from "./route.js";
import { redraw } from "./screen.js";

const IDS_PER_REQUEST = 20;

const names = new Map();
const wanted = [];

export function nameOf(item) {
  if (!names.has(item)) {
    names.set(item, item);
    if (wanted.push(item) === 1) queueMicrotask(askForWanted);
  }
  return names.get(item);
}

export function namesOf(items, separator = " + ") {
  return items.map(nameOf).join(separator);
}

/** From an answer's `names`, which leaves out the items that have none. */
export function learnNames(known, items = Object.keys(known)) {
  for (const item of items) names.set(item, Object.hasOwn(known, item) ? known[item] : item);
}

/** From rows with `item` and `name`. */
export function learnRows(rows) {
  for (const { item, name } of rows) names.set(item, name ?? item);
}

async function askForWanted() {
  while (wanted.length) {
    const item = wanted.splice(0, IDS_PER_REQUEST);
    try {
      const response = await request(`v1/names${toQuery({ item })}`);
      learnNames((await response.json()).names);
      redraw();
    } catch {
      item.forEach((one) => names.delete(one)); // to be asked for again at the next drawing
    }
  }
}
