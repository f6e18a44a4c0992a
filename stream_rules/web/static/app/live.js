// Answers that keep themselves fresh for as long as the page is drawn with them.

import { request } from "./api.js";
import { route, toQuery } from "./route.js";
import { redraw } from "./screen.js";

const TICK = 250;
const RETRY = 2000;
const REST_PER_REQUEST = 10; // so that an open dashboard takes little of the service's time

const feeds = new Map();
let watched = new Set();

export const updates = { arePaused: false };

class Feed {
  data = null;
  error = null;
  isStale = true; // `data` answers an earlier question, or there is none yet
  answered = 0;
  #url = null;
  #text = null;
  #due = 0;
  #every = 0;
  #flight = null;

  follow(url, every) {
    this.#every = every;
    if (url === this.#url) return;
    this.#url = url;
    this.isStale = true;
    this.error = null;
    this.load();
  }

  get isDue() {
    return !this.#flight && performance.now() >= this.#due;
  }

  async load() {
    this.#flight?.abort();
    const flight = (this.#flight = new AbortController());
    const started = performance.now();
    const outcome = await request(this.#url, { signal: flight.signal })
      .then((response) => response.text())
      .catch((error) => error);
    if (flight.signal.aborted) return;
    const now = performance.now();
    this.#flight = null;
    this.error = outcome instanceof Error ? outcome : null;
    if (this.error) {
      this.#due = now + RETRY;
    } else {
      this.#due = now + Math.max(this.#every, (now - started) * REST_PER_REQUEST);
      // The same answer stays the same object, so that its charts are not drawn again.
      if (outcome !== this.#text) this.data = JSON.parse(outcome);
      this.#text = outcome;
      this.isStale = false;
      this.answered = now;
    }
    redraw();
  }
}

/** Call it while drawing. `name` is a place on the page, which keeps its last answer meanwhile. */
export function watch(name, path, values = {}, seconds = 5) {
  if (!feeds.has(name)) feeds.set(name, new Feed());
  const feed = feeds.get(name);
  feed.follow(`v1/${path}${toQuery({ kind: route.kind, ...values })}`, seconds * 1000);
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
