// Panels of which one shows. The choice is in the address.

import { parameter, setParameter } from "../address.js";
import { button, element } from "../dom.js";

/**
 * @param {Record<string, HTMLElement>} panels By label.
 * @param {string} usual The one that shows unless the address names another.
 * @param {(label: string) => void} onShow
 */
export function tabs(panels, usual, onShow) {
  const labels = Object.keys(panels);
  const buttons = labels.map((label) => button(label, () => choose(label), { role: "tab" }));
  const list = element("div", { role: "tablist" }, ...buttons);
  const fold = button("Hide", () => setFolded(fold.ariaExpanded === "true"), { className: "quiet fold" });
  const root = element("section", "tabs", list, fold, ...Object.values(panels));
  /** @param {boolean} isFolded */
  const setFolded = (isFolded) => {
    root.classList.toggle("folded", isFolded);
    Object.assign(fold, { ariaExpanded: `${!isFolded}`, textContent: isFolded ? "Show" : "Hide" });
  };
  /** @param {string} chosen */
  const show = (chosen) => {
    setFolded(false);
    labels.forEach((label, index) => {
      Object.assign(panels[label], { hidden: label !== chosen, role: "tabpanel", ariaLabel: label });
      Object.assign(buttons[index], {
        ariaSelected: `${label === chosen}`,
        tabIndex: label === chosen ? 0 : -1,
      });
    });
    onShow(chosen);
  };
  /** @param {string} label */
  const choose = (label) => {
    setParameter("tab", label.toLowerCase());
    show(label);
  };
  list.onkeydown = ({ key }) => {
    const step = key === "ArrowRight" ? 1 : key === "ArrowLeft" ? labels.length - 1 : 0;
    if (!step) return;
    const next = buttons[(buttons.findIndex((it) => it.tabIndex === 0) + step) % labels.length];
    next.click();
    next.focus();
  };
  const suggest = (/** @type {string} */ fallback) =>
    show(labels.find((label) => label.toLowerCase() === parameter("tab")) ?? fallback);
  suggest(usual);
  return { root, suggest };
}
