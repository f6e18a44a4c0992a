// <bought-together item="ID" storefront-key="KEY"> shows what goes with a product or a cart, adds
// it to the cart, and reports what was seen, clicked and added. See docs/storefront.md.
// Shops load this file as it is, and it must stay under 10 KB gzipped.

(() => {
  const TAG = "bought-together";
  if (customElements.get(TAG)) return;
  const SERVICE = new URL("v1/", document.currentScript.src);
  const VISITOR = "stream_rules_visitor"; // the cookie, and the attribute of a Shopify cart
  const [MAX_ITEMS, MAX_LIMIT] = [100, 24]; // the service refuses more from a storefront
  const [CONSENT_WAIT_MS, OLD_LIST_MS, LOOKUP_MS, CART_MS] = [1000, 400, 8000, 20000];
  const [SEEN_WAIT_MS, REPORTS_AT_ONCE] = [10000, 50]; // the service takes 100, a list adds up to 4
  const PASSED_ON = ["kind", "fill", "category", "customer", "customer-signature"];
  const TEXTS = {
    heading: "Frequently bought together",
    "add-text": "Add to cart",
    "add-all-text": "Add all to cart",
    "total-text": "Total",
    "added-text": "Added to your cart",
    "failed-text": "Could not add to your cart",
  };

  // With no specificity, so that any rule of the shop's own wins. In a row, the pictures take
  // what height is left, so that the content fits any height that the page has reserved.
  const ROW = `${TAG}:is([layout=row], [layout=bundle])`;
  const look = new CSSStyleSheet();
  look.replaceSync(`
    :where(${TAG}) { display: block; min-width: 0; clear: both; overflow-wrap: anywhere }
    ${TAG}[data-collapsed] { display: none !important }
    :where(${TAG} > div, ${TAG} li, ${TAG} a) { display: flex; flex-direction: column; gap: .4em;
      min-width: 0; min-height: 0 }
    :where(${TAG} > div) { height: 100% }
    :where(${TAG} h2, ${TAG} p) { margin: 0 }
    :where(${TAG} ul) { display: grid; gap: 1em; margin: 0; padding: 4px; list-style: none;
      grid: auto-flow max-content / repeat(auto-fill, minmax(min(9em, 100%), 1fr));
      min-height: 0; overflow: auto }
    :where(${TAG} a) { flex: auto; color: inherit; text-decoration: none }
    :where(${TAG} img) { width: 100%; min-height: 0; aspect-ratio: 1; object-fit: contain }
    :where(${TAG} select, ${TAG} button) { flex: none; max-width: 100%; min-height: 2.25em;
      font: inherit; cursor: pointer }
    :where(${TAG} [aria-disabled=true]) { opacity: .6; cursor: progress }
    :where(${TAG} .total) { display: flex; gap: 1em; align-items: center }
    :where(${TAG} [role=status]) { flex: none; height: 1.5em; line-height: 1.5; overflow: auto }
    :where(${ROW} ul) { grid: minmax(0, 1fr) auto auto / auto-flow minmax(9em, 12em);
      row-gap: .4em; contain: inline-size }
    :where(${ROW} li) { display: grid; grid: subgrid / minmax(0, 1fr); grid-row: span 3 }
    :where(${ROW} li button) { grid-row: 3 }
    :where(${TAG}[layout=bundle] ul) { grid-auto-columns: minmax(0, 12em) }
    :where(${ROW} img + .name) { flex: none; display: -webkit-box; -webkit-box-orient: vertical;
      -webkit-line-clamp: 2; overflow: hidden }`);

  const warn = (problem) => console.warn(`<${TAG}>`, problem);
  const pause = (ms) => new Promise((done) => setTimeout(done, ms));
  const next = (type) => new Promise((done) => document.addEventListener(type, done));

  const parsed = () => (document.readyState === "loading" ? next("DOMContentLoaded") : pause(0));

  function attempt(action) {
    try {
      return action();
    } catch {
      return undefined;
    }
  }

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children.filter(Boolean));
    return made;
  }

  /** Nothing for anything but an http(s) address. A relative one is on the shop's own site. */
  function webAddress(text) {
    const url = text && attempt(() => new URL(text, document.baseURI));
    return /^https?:$/.test(url?.protocol) ? url.href : undefined;
  }

  /** A JSON array, or ids with commas between them. */
  function idsIn(text) {
    const ids = attempt(() => JSON.parse(text));
    return Array.isArray(ids) ? ids : text.split(",").map((id) => id.trim());
  }

  /** A function that writes a price in its own currency, which is `assumed` if it has none. */
  function priceWriter(language, assumed, prices) {
    const locale = attempt(() => Intl.getCanonicalLocales(language.replaceAll("_", "-")));
    const formatOf = (currency) =>
      attempt(() => new Intl.NumberFormat(locale, { style: "currency", currency }));
    let usual = formatOf({ "£": "GBP", "€": "EUR" }[assumed] ?? assumed);
    if (assumed && !usual) warn(`currency is a code such as EUR, not ${assumed}`);
    const hasCents = prices.some(({ price, currency }) => !currency && price % 1);
    if (hasCents && usual?.resolvedOptions().maximumFractionDigits === 0) {
      warn(`the catalogue's prices are not in ${assumed}: give it their currency`);
      usual = null;
    }
    return ({ price, currency }) =>
      (price != null && (currency ? formatOf(currency) : usual)?.format(price)) || "";
  }

  // Consent and the visitor

  /** `given` is true or false, or undefined while the visitor's choice is not known. */
  const CONSENTS = {
    true: { given: () => true },
    false: { given: () => false },
    shopify: {
      load: () =>
        new Promise((done) =>
          Shopify.loadFeatures([{ name: "consent-tracking-api", version: "0.1" }], done),
        ),
      given: () => window.Shopify?.customerPrivacy?.analyticsProcessingAllowed?.(),
    },
    wordpress: {
      async load() {
        await parsed();
        if (window.waitfor_consent_hook && !window.wp_consent_type) {
          await next("wp_consent_type_defined");
        }
      },
      // With no banner, and so no type of consent, the WP Consent API would say yes.
      given: () =>
        window.wp_consent_type || window.wp_fallback_consent_type
          ? window.wp_has_consent?.("statistics")
          : undefined,
    },
  };
  const CONSENT_EVENTS = ["visitorConsentCollected", "wp_listen_for_consent_change"];

  /** The id in the cookie, which is made on consent. "" once, when its removal is news. */
  function keptVisitor(consents) {
    if (consents === undefined) return;
    const read = () => document.cookie.match(`(?:^|; )${VISITOR}=([\\w-]+)`)?.[1];
    const keep = (id, days) =>
      (document.cookie = `${VISITOR}=${id}; max-age=${days * 86400}; path=/; samesite=lax`);
    if (!consents) return read() && (keep("", 0), "");
    keep(read() ?? crypto.getRandomValues(new Uint32Array(4)).join("-"), 365);
    return read(); // nothing, if the browser refuses cookies
  }

  // Reports. What was only seen waits, to go in one request with the page's other reports.

  const unsent = new Map(); // by storefront key
  let sending;

  function sendReports() {
    sending = clearTimeout(sending);
    for (const { send, reports } of unsent.values()) send(`[${reports}]`).catch(warn);
    unsent.clear();
  }

  function queueReports(key, send, fresh, isUrgent) {
    const reports = [...(unsent.get(key)?.reports ?? []), ...fresh];
    unsent.set(key, { send, reports });
    if (isUrgent || document.hidden || reports.length >= REPORTS_AT_ONCE) sendReports();
    else sending ??= setTimeout(sendReports, SEEN_WAIT_MS);
  }

  addEventListener("pagehide", sendReports);
  document.addEventListener("visibilitychange", sendReports);

  // Carts. `add` calls `added` with the lines that went in, and throws if any did not.
  // `isEdit` tells a request by which a theme changes the cart, and `itemsOf` reads `items-url`.

  /** An error's `forShopper` is the shop's own explanation. */
  async function askShop(url, options) {
    const response = await fetch(url, { ...options, signal: AbortSignal.timeout(CART_MS) });
    const answer = await response.json();
    if (response.ok) return answer;
    const error = new Error(`${url} answered ${response.status}`);
    throw Object.assign(error, { forShopper: answer.description });
  }

  const shopify = {
    root: () => window.Shopify?.routes?.root ?? "/",
    post: (path, body) =>
      askShop(shopify.root() + path, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify(body),
      }),
    /** On this domain, and in the shopper's language. */
    link: (url) => url?.replace(/^.*\/(?=products\/[^/]+$)/, shopify.root),
    takes: ({ id, item, url }) => id && (id !== item || url),
    isEdit: (url) => /\/cart\/(add|change|update|clear)\b/.test(url.pathname),
    itemsOf: (cart) => cart.items.map((line) => line.sku || line.handle),

    /** A product export has no variants' ids, so then the shop is asked. */
    async variantId({ id, item, option, url }) {
      if (id !== item) return id;
      const { variants } = await askShop(`${url.split("?")[0]}.js`);
      const found =
        variants.find((one) => [one.sku?.trim(), `${one.id}`].includes(item)) ??
        variants.find((one) => (option ? one.title === option : variants.length === 1));
      if (!found) throw new Error(`${url} has no variant ${item}`);
      return found.id;
    },

    async add(lines, added) {
      const ids = await Promise.all(lines.map(shopify.variantId));
      await shopify.noting; // two first calls at once would make two carts
      await shopify.post("cart/add.js", { items: ids.map((id) => ({ id: +id, quantity: 1 })) });
      added(lines);
    },

    /** For both groups of a holdout alike, so not only when something is added. */
    noteVisitor(visitor) {
      if (visitor === shopify.noted) return;
      shopify.noted = visitor;
      parsed().then(() => [...document.forms].forEach(shopify.noteOnForm));
      const note = async () => {
        const { attributes } = await askShop(`${shopify.root()}cart.js`);
        if ((attributes?.[VISITOR] ?? "") === visitor) return;
        await shopify.post("cart/update.js", { attributes: { [VISITOR]: visitor } });
      };
      shopify.noting = Promise.resolve(shopify.noting).then(note).catch(warn);
    },

    /** Buy it now passes the cart by, but takes the form's properties. One with `_` is hidden. */
    noteOnForm(form) {
      const name = `properties[_${VISITOR}]`;
      form.querySelector(`[name="${name}"]`)?.remove();
      if (!shopify.noted || !form.querySelector("[data-shopify=payment-button]")) return;
      const field = element("input", { type: "hidden", name, value: shopify.noted });
      // In the cart, a line with the property would not merge with one that lacks it.
      const leaveOut = () => ((field.disabled = true), setTimeout(() => (field.disabled = false)));
      form.addEventListener("submit", leaveOut, true);
      form.append(field);
    },
  };

  const woocommerce = {
    takes: ({ id }) => /^\d+$/.test(id),
    // The classic cart posts to its own page, and the blocks to the Store API.
    isEdit: ({ href, pathname }) =>
      /wc-ajax=\w+_cart\b|wc(\/|%2F)store/.test(href) || pathname === location.pathname,
    itemsOf: (ids) => ids,
    async add(lines, added, widget) {
      const url = widget.getAttribute("add-url") ?? "/?wc-ajax=add_to_cart";
      for (const line of lines) {
        const body = new URLSearchParams({ product_id: line.id, quantity: 1 });
        const { error, product_url } = await askShop(url, { method: "POST", body });
        // As its own buttons do: the product's page shows the reason, or asks for more choices.
        if (error && webAddress(product_url)) location.assign(product_url);
        if (error) throw new Error(`WooCommerce did not add ${line.id}`);
        added([line]);
      }
      window.jQuery?.(document.body).trigger("wc_fragment_refresh");
      const detail = { preserveCartData: false };
      document.body.dispatchEvent(
        new CustomEvent("wc-blocks_added_to_cart", { bubbles: true, detail }),
      );
    },
  };

  const pagesOwn = {
    takes: ({ id }) => id,
    async add(lines, added, widget) {
      const waits = [];
      raise(widget, "add", { items: lines, waitUntil: (wait) => waits.push(wait) });
      if (!waits.length) throw new Error(`no listener of ${TAG}-add called detail.waitUntil`);
      await Promise.all(waits);
      added(lines);
    },
  };

  const CARTS = { shopify, woocommerce, event: pagesOwn };

  /** False if a listener prevented the default. */
  function raise(widget, name, detail) {
    const options = { bubbles: true, composed: true, cancelable: true, detail };
    return widget.dispatchEvent(new CustomEvent(`${TAG}-${name}`, options));
  }

  // The element

  /** One product's `li`. `line()` is what a cart needs of the variant that is chosen. */
  function tile(offer, cart, writePrice, onChoice) {
    const { item, name, variants = [] } = offer;
    const url = cart?.link?.(offer.url) ?? offer.url;
    const [href, src] = [url, offer.image].map(webAddress);
    const image = src && element("img", { src, alt: "", loading: "lazy" });
    const price = element("span", { className: "price" });
    const title = element("span", { className: "name" }, name);
    const link = element("a", href ? { href } : {}, image, title, price);
    link.dataset.item = item;

    const inStock = variants.filter((one) => one.in_stock);
    let chosen = inStock.find((one) => one.item === offer.selected) ?? inStock[0] ?? offer;
    const line = () => {
      const { cart_id: id, item, title: option, price, currency } = chosen;
      return { id, item, product: offer.item, name, option, price, currency, url: href };
    };
    const canAdd = Boolean(cart?.takes(line()));
    const show = () => {
      const shown = canAdd ? chosen : offer;
      price.textContent = writePrice(shown);
      if (image) image.src = webAddress(shown.image) ?? src;
    };
    show();

    const node = element("li", {}, link);
    if (canAdd && variants.length) {
      const option = (one) =>
        element("option", { disabled: !one.in_stock, selected: one === chosen }, one.title);
      const choice = element("select", { ariaLabel: name }, ...variants.map(option));
      choice.onchange = (event) => {
        event.stopPropagation(); // a theme's cart form would take it for a new quantity
        chosen = variants[choice.selectedIndex];
        show();
        onChoice();
      };
      node.append(choice);
    }
    return { node, link, line, canAdd, item, name };
  }

  class BoughtTogether extends HTMLElement {
    static observedAttributes = [
      ...["item", "items", "key", "storefront-key", "limit", "layout", "currency", "cart"],
      ...["placement", "consent", "visitor", ...PASSED_ON, ...Object.keys(TEXTS)],
    ];
    #status = element("span", { role: "status" }); // themes hide an empty `p`
    #box = element("div", { role: "group" }, this.#status);
    #flight;
    #sight;
    #seenList;
    #visitor;
    #cartReads = 0;

    /** Themes announce a change of the cart each in their own way, but all make a request. */
    #requests = new PerformanceObserver(async (list) => {
      const [cart, source] = [this.#cart(), webAddress(this.#given("items-url"))];
      const isEdit = ({ name, initiatorType }) =>
        /fetch|xml/.test(initiatorType) &&
        name !== source &&
        name.startsWith(`${location.origin}/`) &&
        cart?.isEdit?.(new URL(name));
      if (!source || !list.getEntries().some(isEdit)) return;
      const read = ++this.#cartReads;
      const items = await askShop(source).then(cart.itemsOf).catch(warn);
      if (items && read === this.#cartReads) this.setAttribute("items", JSON.stringify(items));
    });

    connectedCallback() {
      const root = this.getRootNode();
      if (!root.adoptedStyleSheets.includes(look)) root.adoptedStyleSheets.push(look);
      for (const type of CONSENT_EVENTS) document.addEventListener(type, this.#followConsent);
      this.#requests.observe({ type: "resource" });
      this.#refresh();
    }

    disconnectedCallback() {
      for (const type of CONSENT_EVENTS) document.removeEventListener(type, this.#followConsent);
      this.#requests.disconnect();
      this.#flight?.abort();
      this.#sight?.disconnect();
    }

    attributeChangedCallback(name, before, now) {
      if (this.isConnected && before !== now) this.#refresh();
    }

    /** The value of an attribute, unless it is empty. */
    #given = (name) => this.getAttribute(name) || undefined;
    #text = (name) => this.getAttribute(name) ?? TEXTS[name];
    #cart = () => CARTS[this.#given("cart")];

    #followConsent = () => {
      const before = this.#visitor;
      if (this.isConnected && this.#findVisitor() !== before) this.#refresh();
    };

    #findVisitor() {
      const consents = CONSENTS[this.#given("consent")]?.given();
      const own = consents !== false && this.#given("visitor");
      const visitor = own || attempt(() => keptVisitor(consents));
      if (visitor !== undefined) this.#cart()?.noteVisitor?.(visitor);
      return (this.#visitor = visitor || undefined);
    }

    async #refresh() {
      this.#flight?.abort();
      const flight = (this.#flight = new AbortController());
      await null; // attributes that are set together make one request
      if (flight.signal.aborted) return;
      const timers = [
        setTimeout(() => flight === this.#flight && this.#show([]), OLD_LIST_MS),
        setTimeout(() => flight.abort(new Error("the service did not answer")), LOOKUP_MS),
      ];
      const [content, whenSeen] = await this.#content(flight.signal).catch((error) => {
        if (flight === this.#flight && this.isConnected) warn(error);
        return [[]];
      });
      timers.forEach(clearTimeout);
      if (flight !== this.#flight || !this.isConnected) return;
      this.#show(content);
      if (whenSeen) this.#when(this.querySelector("li"), (at) => at.isIntersecting, whenSeen);
      // Reserved space is given up only below the screen, where nothing is seen to move.
      else this.#when(this, (at) => at.boundingClientRect.top >= innerHeight, this.#collapse, 0);
    }

    #collapse = () => this.toggleAttribute("data-collapsed", true);

    #when(target, holds, action, threshold = 0.5) {
      this.#sight = new IntersectionObserver(
        (entries, observer) => entries.some(holds) && (observer.disconnect(), action()),
        { threshold },
      );
      this.#sight.observe(target);
    }

    /** The status line stays in place, so that it is still read out when an add changes the list. */
    #show(content) {
      this.#sight?.disconnect();
      if (!content.length) {
        this.#status.textContent = "";
        return this.replaceChildren();
      }
      const hadFocus = this.matches(":focus-within");
      while (this.#status.previousSibling) this.#status.previousSibling.remove();
      this.#status.before(...content);
      this.#box.ariaLabel = this.#text("heading");
      if (this.#box.parentNode !== this) this.replaceChildren(this.#box);
      this.removeAttribute("data-collapsed");
      if (hadFocus) content[0].focus({ preventScroll: true });
    }

    /** The nodes to show, and what to do once they are in view. */
    async #content(signal) {
      for (const [name, known] of Object.entries({ consent: CONSENTS, cart: CARTS })) {
        const value = this.#given(name);
        if (value && !known[value]) warn(`${name} is one of ${Object.keys(known)}, not ${value}`);
      }
      const consent = CONSENTS[this.#given("consent")];
      if (consent?.load && !consent.isLoaded) {
        // Asking before the choice is known would show the list to a visitor who is held out.
        consent.loading ??= consent.load().catch(warn);
        await Promise.race([consent.loading, pause(CONSENT_WAIT_MS)]);
        consent.loading.then(() => ((consent.isLoaded = true), this.#followConsent()));
      }
      const isBundle = this.#given("layout") === "bundle";
      const query = this.#query(isBundle);
      const fills = query.has("fill") && query.get("fill") !== "false";
      if (!(fills || query.has("item") || query.has("customer"))) return [[]];

      const path = isBundle ? "bundles" : "recommendations";
      const key = this.#given("storefront-key") ?? this.#given("key");
      const response = await this.#send(path, query, key, { signal });
      const { recommendations, bundles, asked, ticket, detail } = await response.json();
      if (response.status === 401 && !key) {
        throw new Error("set the attribute storefront-key. React and Vue do not pass on `key`");
      }
      if (!response.ok) throw new Error(detail);
      const offers = recommendations ?? (asked && bundles[0] ? [asked, ...bundles[0].items] : []);
      if (!offers.length) return [[]];
      const report = this.#reporter(ticket, key, query, offers.slice(+isBundle));
      return [this.#draw(offers, isBundle, report), () => report("seen")];
    }

    #query(isBundle) {
      const given = this.#given;
      const others = idsIn(given("items") ?? "").filter((id) => id || id === 0);
      const items = [...(given("item") ? [given("item")] : []), ...others];
      const limit = isBundle ? 1 : (given("limit") ?? 4);
      const query = new URLSearchParams({ limit: limit > MAX_LIMIT ? MAX_LIMIT : limit });
      query.set("variants", true);
      for (const item of isBundle ? items.slice(0, 1) : items.slice(-MAX_ITEMS)) {
        query.append("item", item);
      }
      for (const name of (isBundle ? ["kind"] : PASSED_ON).filter(given)) {
        query.set(name.replace("-", "_"), given(name));
      }
      if (this.hasAttribute("preview")) return query;
      const usual = isBundle ? "bundle" : given("item") ? "product" : others[0] ? "cart" : "home";
      const placement = given("placement")?.replace(/[^\p{L}\p{N}_./:]+/gu, "-") ?? usual;
      query.set("placement", placement.slice(0, 40));
      if (this.#findVisitor()) query.set("visitor", this.#visitor);
      return query;
    }

    /** The property `fetch` lets a page sign the requests itself, as the dashboard does. */
    #send(path, query, key, options) {
      if (key) query.set("key", key);
      return (this.fetch ?? fetch)(`${SERVICE}${path}?${query}`, {
        ...options,
        credentials: "omit",
      });
    }

    /** A function that reports an action on some of the `suggested` items, each only once. */
    #reporter(ticket, key, query, suggested) {
      const sent = new Set();
      const asked = [query.get("placement"), query.getAll("item")];
      const list = JSON.stringify([asked, suggested.map((one) => one.item)]);
      const send = (body) =>
        this.#send("track", new URLSearchParams(), key, { method: "POST", body, keepalive: true });
      return (action, items = []) => {
        const offered = items.filter((item) => suggested.some((one) => one.item === item));
        // A list that is only drawn again, as on consent, has been seen already.
        const sight = list === this.#seenList ? [] : [{ action: "seen" }];
        this.#seenList = list;
        const reports = [...sight, ...offered.map((item) => ({ action, item }))]
          .map((one) => JSON.stringify({ ticket, ...one }))
          .filter((one) => !sent.has(one) && sent.add(one));
        if (ticket && reports.length) queueReports(key, send, reports, action !== "seen");
      };
    }

    #draw(offers, isBundle, report) {
      const language = this.closest("[lang]")?.lang ?? document.documentElement.lang;
      const prices = offers.flatMap((offer) => [offer, ...(offer.variants ?? [])]);
      const writePrice = priceWriter(language, this.#given("currency"), prices);
      const total = element("strong", { ariaLive: "polite" });
      const tiles = offers.map((offer) => tile(offer, this.#cart(), writePrice, () => addUp()));
      const addUp = () => {
        const lines = tiles.map((one) => one.line());
        const [{ currency }] = lines;
        const price = lines.reduce((sum, line) => sum + line.price, 0);
        const isKnown = price >= 0 && lines.every((line) => line.currency === currency);
        const written = isKnown && writePrice({ price, currency });
        total.textContent = written ? `${this.#text("total-text")} ${written}` : "";
      };
      const button = (text, some) => {
        const ariaLabel = `${text}: ${some.map((one) => one.name).join(", ")}`;
        const made = element("button", { type: "button", ariaLabel }, text);
        made.onclick = () => this.#add(made, some, report);
        return made;
      };
      for (const one of tiles) {
        one.link.onclick = one.link.onauxclick = ({ button }) => {
          if (one.link.href && button < 2) report("click", [one.item]);
        };
        if (one.canAdd && !isBundle) one.node.append(button(this.#text("add-text"), [one]));
      }
      const content = [
        element("h2", { tabIndex: -1 }, this.#text("heading")),
        element("ul", { role: "list" }, ...tiles.map((one) => one.node)),
      ];
      if (!isBundle) return content;
      addUp();
      const addAll = tiles.every((one) => one.canAdd) && button(this.#text("add-all-text"), tiles);
      return [...content, element("p", { className: "total" }, total, addAll)];
    }

    async #add(button, tiles, report) {
      if (button.ariaDisabled) return;
      button.ariaDisabled = "true"; // a button that is truly disabled would drop the focus
      this.#status.textContent = "";
      const items = tiles.map((one) => one.line());
      const added = (lines) => {
        const products = lines.map((line) => line.product);
        report("add", products);
      };
      try {
        await this.#cart().add(items, added, this);
        const names = items.map((line) => line.name).join(", ");
        this.#status.textContent = `${this.#text("added-text")}: ${names}`;
        const onward = webAddress(this.#given("cart-url"));
        if (raise(this, "added", { items }) && onward) location.assign(onward);
      } catch (error) {
        warn(error);
        const reason = error?.forShopper;
        this.#status.textContent = typeof reason === "string" ? reason : this.#text("failed-text");
      }
      button.ariaDisabled = null;
    }
  }

  customElements.define(TAG, BoughtTogether);
})();
