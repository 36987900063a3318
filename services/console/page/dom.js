// Makes and updates elements. Strings always become text, never markup.

/** @typedef {Node | string | false | undefined} Child */

/** Control characters, and the Unicode ones that reorder the rest of a line. */
const CONTROLS = /[^\P{Cc}\t\n]|[\u2028-\u202e\u2066-\u2069]/gu;

/** @param {string} text */
export function printable(text) {
  return text.replace(CONTROLS, "\ufffd");
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {string | Partial<HTMLElementTagNameMap[T]>} properties A string is its class.
 * @param {Child[]} children
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, typeof properties === "string" ? { className: properties } : properties);
  fill(made, ...children);
  return made;
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  const given = children.filter((child) => child !== false && child !== undefined && child !== "");
  parent.replaceChildren(...given.map((child) => (child instanceof Node ? child : printable(`${child}`))));
}

/** @type {WeakMap<Element, string>} */
const shown = new WeakMap();

/**
 * Fills an element anew only if `data` has changed, so that focus and selected text stay.
 * @param {Element} parent
 * @param {unknown} data
 * @param {() => Child[]} make
 */
export function refill(parent, data, make) {
  const key = JSON.stringify(data);
  if (shown.get(parent) === key) return;
  shown.set(parent, key);
  fill(parent, ...make());
}

/**
 * @param {Element} parent
 * @param {string} text
 */
export function setText(parent, text) {
  const wanted = printable(text);
  if (parent.textContent !== wanted) parent.textContent = wanted;
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {Partial<HTMLButtonElement>} [properties]
 */
export function button(label, onclick, properties) {
  return element("button", { type: "button", onclick, ...properties }, label);
}

/**
 * @param {string} value
 * @param {string} label
 */
export function option(value, label = value) {
  return element("option", { value }, label);
}

/**
 * @param {string[]} headings One that starts with `#` is for numbers.
 * @param {HTMLTableSectionElement} body
 */
export function table(headings, body) {
  const cells = headings.map((it) => element("th", it[0] === "#" ? "number" : "", it.replace("#", "")));
  return element("table", {}, element("thead", {}, element("tr", {}, ...cells)), body);
}

/**
 * Returns a function that shows a list in `parent`. An item keeps its element from call to call.
 * @template T
 * @param {Element} parent
 * @param {(item: T) => string | number} keyOf
 * @param {(item: T) => {root: Element, update?: (item: T) => void, remove?: () => void}} make
 */
export function keyedList(parent, keyOf, make) {
  /** @type {Map<string | number, ReturnType<typeof make>>} */
  let rows = new Map();
  return (/** @type {T[]} */ items) => {
    const before = rows;
    rows = new Map(items.map((item) => [keyOf(item), before.get(keyOf(item)) ?? make(item)]));
    for (const [key, row] of before) {
      if (rows.has(key)) continue;
      row.root.remove();
      row.remove?.();
    }
    let next = parent.firstElementChild;
    for (const item of items) {
      const row = rows.get(keyOf(item));
      row?.update?.(item);
      if (row?.root === next) next = next.nextElementSibling;
      else if (row) parent.insertBefore(row.root, next);
    }
  };
}
