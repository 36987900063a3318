// A list of any length, of which only the rows in view are in the document.

import { element, keyedList } from "../dom.js";

/** In pixels, as in the style sheet. */
const ROW_HEIGHT = 22;
const SPARE_ROWS = 6;

/** @template T */
export class LongList {
  /** @type {T[]} */
  #items = [];
  #rows = element("div", "rows");
  #show;
  /** Whether it stays at its end as it grows. Scrolling away from the end turns that off. */
  sticksToEnd = false;

  /**
   * @param {string} label
   * @param {(item: T) => string | number} keyOf
   * @param {(item: T) => {root: Element, update?: (item: T) => void}} make
   * @param {AbortSignal} signal
   */
  constructor(label, keyOf, make, signal) {
    this.root = element(
      "div",
      { className: "long-list", tabIndex: 0, role: "region", ariaLabel: label },
      this.#rows,
    );
    this.#show = keyedList(this.#rows, keyOf, make);
    this.root.addEventListener("scroll", () => this.#draw());
    const sizes = new ResizeObserver(() => this.show(this.#items));
    sizes.observe(this.root);
    signal.addEventListener("abort", () => sizes.disconnect());
  }

  /** @param {T[]} items */
  show(items) {
    this.#items = items;
    this.#rows.style.height = `${items.length * ROW_HEIGHT}px`;
    if (this.sticksToEnd) this.root.scrollTop = items.length * ROW_HEIGHT;
    this.#draw();
  }

  get isAtEnd() {
    return this.root.scrollHeight - this.root.scrollTop - this.root.clientHeight < ROW_HEIGHT;
  }

  /** @param {number} index */
  scrollTo(index) {
    this.root.scrollTop = index * ROW_HEIGHT - this.root.clientHeight / 2;
  }

  #draw() {
    const first = Math.max(0, Math.floor(this.root.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const count = Math.ceil(this.root.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
    this.#rows.style.paddingTop = `${first * ROW_HEIGHT}px`;
    this.#show(this.#items.slice(first, first + count));
  }
}
