// DOM helpers that every module of the page uses.

export const $ = (selector) => document.querySelector(selector);

// Strings among `children` become text nodes, never markup.
export function createElement(tagName, properties, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}

// Skips identical text, which a screen reader would announce again.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export const formatCount = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

// A modal dialog would cover an alarm, so the banners move into it while it is open.
export function openDialog(dialog) {
  dialog.prepend($("#banners"));
  dialog.onclose = () => $("dialog[open]") || $("main").before($("#banners"));
  dialog.showModal();
}

let toastTimer;

export function showToast(text, isError = false) {
  Object.assign($("#toast"), { textContent: text, className: isError ? "failed" : "", hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").hidden = true), isError ? 10000 : 1500 + 50 * text.length);
}

export const showError = (error) => showToast(`Not done: ${error.message}`, true);

export async function copyText(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // Another device loads the page over plain HTTP, where browsers offer only execCommand.
  const field = document.body.appendChild(createElement("textarea", { value: text, readOnly: true }));
  field.select();
  const isCopied = document.execCommand("copy");
  field.remove();
  if (!isCopied) throw new Error("The browser would not copy.");
}
