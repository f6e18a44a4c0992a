// Answers that keep themselves fresh for as long as the page is drawn with them.

import { request } from "./api.js";
import { route, toQuery } from "./route.js";
import { redraw } from "./screen.js";

const TICK = 250;
const RETRY = 2000;
const SLOW = 500; // a request that takes n times this is repeated n times less often

const feeds = new Map();
let watched = new Set();

export const updates = { arePaused: false };

class Feed {
  data = null;
  error = null;
  isStale = true; // `data` answers an earlier question, or there is none yet
  answered = 0;
  seconds = 0; // between updates
  #url = null;
  #text = null;
  #loaded = 0;
  #slowness = 1;

  #flight = null;

  follow(url) {
    if (url === this.#url) return;
    this.#url = url;
    this.isStale = true;
    this.error = null;
    this.load();
  }

  get isDue() {
    const rest = this.error ? RETRY : 1000 * this.seconds * this.#slowness;
    return !this.#flight && performance.now() >= this.#loaded + rest;
  }

  async load() {
    this.#flight?.abort();
    const flight = (this.#flight = new AbortController());
    const started = performance.now();
    const outcome = await request(this.#url, { signal: flight.signal })
      .then((response) => response.text())
      .catch((error) => error);
    if (flight.signal.aborted) return;
    this.#flight = null;
    this.#loaded = performance.now();
    this.#slowness = Math.max((this.#loaded - started) / SLOW, 1);
    this.error = outcome instanceof Error ? outcome : null;
    if (!this.error) {
      // The same answer stays the same object, so that its charts are not drawn again.
      if (outcome !== this.#text) this.data = JSON.parse(outcome);
      this.#text = outcome;
      this.isStale = false;
      this.answered = this.#loaded;
    }
    redraw();
  }
}

/** Call it while drawing. `name` is a place on the page, which keeps its last answer meanwhile. */
export function watch(name, path, values = {}, seconds = 5) {
  if (!feeds.has(name)) feeds.set(name, new Feed());
  const feed = feeds.get(name);
  feed.follow(`v1/${path}${toQuery({ kind: route.kind, ...values })}`);
  feed.seconds = seconds;
  watched.add(feed);
  return feed;
}

export function unwatchAll() {
  watched = new Set();
}

export function refreshAll() {
  watched.forEach((feed) => feed.load());
}

/** Nothing may move from under a pointer that is about to press it. */
function isAiming() {
  return matchMedia("(hover: hover)").matches && document.querySelector(".actions :hover");
}

setInterval(() => {
  if (updates.arePaused || document.hidden) return;
  const due = isAiming() ? [feeds.get("status")] : [...watched];
  due.filter((feed) => feed.isDue).forEach((feed) => feed.load());
}, TICK);
