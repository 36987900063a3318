// A log that grows, with a search.

import { parameter, setParameter } from "../address.js";
import { button, element, fill, setText } from "../dom.js";
import { bytes, counted } from "../format.js";
import { LongList } from "./long-list.js";

export const MOST_LINES = 50_000;
const LONGEST_LINE = 2000;
const ALARMING = /\b(error|fatal|critical|signal \d+|segmentation|traceback|exception)/i;

/** @typedef {{number: number, text: string}} Line */

export class Log {
  /** @type {Line[]} */
  #lines = [];
  /** @type {Line[]} */
  #matches = [];
  #count = 0;
  #wanted = "";
  #emptyText = "";
  #isDue = false;
  #list;
  #search = element("input", { type: "search", placeholder: "Search the log", ariaLabel: "Search the log" });
  #summary = element("span", "muted");
  #empty = element("p", "muted pad");
  #toEnd = button("Go to the end", () => this.#stick(true), { hidden: true });

  /**
   * @param {AbortSignal} signal
   * @param {import("../dom.js").Child[]} controls
   */
  constructor(signal, ...controls) {
    /** @param {Line} line */
    const keyOf = (line) => `${line.number} ${this.#wanted} ${line.text}`;
    this.#list = new LongList("Log", keyOf, (line) => ({ root: this.#row(line) }), signal);
    this.#list.sticksToEnd = true;
    this.#list.root.addEventListener("scroll", () => this.#stick(this.#list.isAtEnd));
    this.#search.value = parameter("search");
    this.#search.oninput = () => this.#filter();
    this.#filter();
    const tools = element(
      "div",
      "tools",
      this.#search,
      this.#summary,
      element("span", "gap"),
      this.#toEnd,
      ...controls,
    );
    this.root = element("section", "log", tools, this.#empty, this.#list.root);
  }

  /** @param {string} text What to say while it has no line. */
  clear(text) {
    [this.#lines, this.#matches, this.#count, this.#emptyText] = [[], [], 0, text];
    this.#list.show([]);
    this.#stick(true);
  }

  /** @param {string} text What to say while it has no line. */
  explain(text) {
    this.#emptyText = text;
    this.#draw();
  }

  /**
   * For a log that is read whole each time. The view keeps its place.
   * @param {v1.StreamServerLogsResponse} whole
   */
  replace(whole) {
    [this.#lines, this.#matches, this.#count] = [[], [], 0];
    this.add(whole);
  }

  /** @param {v1.StreamServerLogsResponse} more */
  add({ skippedBytes, lines }) {
    const gap = skippedBytes === "0" ? [] : [`[${bytes(skippedBytes)} left out]`];
    for (const whole of [...gap, ...lines]) {
      const text = whole.length > LONGEST_LINE ? `${whole.slice(0, LONGEST_LINE)}…` : whole;
      const line = { number: ++this.#count, text };
      this.#lines.push(line);
      if (this.#isWanted(line)) this.#matches.push(line);
    }
    if (this.#lines.length > MOST_LINES * 1.1) {
      this.#lines = this.#lines.slice(-MOST_LINES);
      this.#matches = this.#matches.filter((line) => line.number >= this.#lines[0].number);
    }
    if (!this.#isDue) requestAnimationFrame(() => this.#draw());
    this.#isDue = true;
  }

  /** @param {Line} line */
  #isWanted(line) {
    return line.text.toLowerCase().includes(this.#wanted);
  }

  #filter() {
    this.#wanted = this.#search.value.toLowerCase();
    setParameter("search", this.#search.value);
    this.#matches = this.#lines.filter((line) => this.#isWanted(line));
    this.#draw();
  }

  /** @param {boolean} sticks */
  #stick(sticks) {
    [this.#list.sticksToEnd, this.#toEnd.hidden] = [sticks, sticks];
    if (sticks) this.#draw();
  }

  #draw() {
    this.#isDue = false;
    const all = counted(this.#lines.length, "line");
    setText(this.#summary, this.#wanted ? `${this.#matches.length.toLocaleString("en")} of ${all}` : all);
    setText(this.#empty, this.#lines.length ? "No line has that text." : this.#emptyText);
    this.#empty.hidden = this.#matches.length > 0;
    this.#list.show(this.#matches);
  }

  /** @param {Line} line */
  #row(line) {
    const { number, text } = line;
    const row = element("div", ALARMING.test(text) ? "line alarming" : "line");
    const start = this.#wanted ? text.toLowerCase().indexOf(this.#wanted) : -1;
    if (start < 0) {
      fill(row, element("span", "line-number", `${number}`), text);
      return row;
    }
    const end = start + this.#wanted.length;
    const context = button(`${number}`, () => this.#showAround(line), { className: "line-number" });
    context.title = "Show the lines around it";
    fill(row, context, text.slice(0, start), element("mark", {}, text.slice(start, end)), text.slice(end));
    return row;
  }

  /** @param {Line} line */
  #showAround(line) {
    this.#search.value = "";
    this.#stick(false);
    this.#filter();
    this.#list.scrollTo(this.#lines.indexOf(line));
    this.#list.root.focus();
  }
}
