// The tool panels. An open one replaces the queue and the card, and the chart takes the remaining width.

import { $ } from "./dom.js";

const buttons = document.querySelectorAll("[data-panel]");
const getPanel = (name) => $(`#${name}-panel`);

export const getOpenPanelName = () => document.body.dataset.openPanel ?? null;
export const onPanelOpen = (name, callback) => getPanel(name).addEventListener("panelopen", callback);
export const onPanelClose = (name, callback) => getPanel(name).addEventListener("panelclose", callback);
export const closePanel = () => openPanel(null);

export function openPanel(name) {
  const previousName = getOpenPanelName();
  if (name === previousName) return;
  if (name) document.body.dataset.openPanel = name;
  else delete document.body.dataset.openPanel;
  for (const button of buttons) {
    button.ariaExpanded = button.dataset.panel === name;
    getPanel(button.dataset.panel).hidden = button.dataset.panel !== name;
  }
  if (previousName) getPanel(previousName).dispatchEvent(new Event("panelclose"));
  if (name) getPanel(name).dispatchEvent(new Event("panelopen"));
}

for (const button of buttons) button.onclick = () => openPanel(button.dataset.panel === getOpenPanelName() ? null : button.dataset.panel);
for (const button of document.querySelectorAll(".close-panel")) button.onclick = closePanel;
