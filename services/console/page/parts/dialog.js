// A dialog that asks, does one thing, and shows the daemon's refusal if there is one.

import { Failure } from "../connection.js";
import { button, element, setText } from "../dom.js";
import { sentence } from "../format.js";

/**
 * @param {string} title
 * @param {import("../dom.js").Child[]} content
 * @param {{label: string, run: () => Promise<unknown>, isDanger?: boolean}} [action]
 * @returns {AbortSignal} It aborts when the dialog closes.
 */
export function showDialog(title, content, action) {
  const closed = new AbortController();
  const refusal = element("p", { className: "refusal", role: "alert" });
  // Enter alone never confirms what destroys something.
  const cancel = button(action ? "Cancel" : "Close", () => dialog.close(), { autofocus: action?.isDanger });
  const confirm = action && element("button", action.isDanger ? "danger" : "primary", action.label);
  const footer = element("footer", {}, cancel, confirm);
  const form = element("form", {}, element("h2", {}, title), ...content, refusal, footer);
  const dialog = element("dialog", { ariaLabel: title }, form);

  form.onsubmit = async (event) => {
    event.preventDefault();
    if (!action || form.ariaBusy) return;
    form.ariaBusy = "true";
    setText(refusal, "");
    setText(cancel, "Close");
    try {
      await action.run();
      dialog.close();
    } catch (error) {
      setText(refusal, sentence(Failure.of(error).message));
    }
    form.ariaBusy = null;
  };
  dialog.onclose = () => {
    closed.abort();
    dialog.remove();
  };
  document.body.append(dialog);
  dialog.showModal();
  return closed.signal;
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export function labelled(label, control) {
  const isBox = control instanceof HTMLInputElement && control.type === "checkbox";
  return isBox
    ? element("label", "check", control, label)
    : element("label", "field", element("span", {}, label), control);
}
