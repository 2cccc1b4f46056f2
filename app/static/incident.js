// The hand-over panel's forms, and the record of which Possibles an operator has viewed.

import { getDisplayedRow } from "./card.js";
import { $, setText, showToast } from "./dom.js";
import { requestJson } from "./http.js";
import { chart } from "./page-chart.js";
import { onPanelOpen } from "./panels.js";
import { pageUsable } from "./startup.js";

const VIEW_POLL_INTERVAL_MS = 150;
const [form, baseMapForm, notationField] = [$("#incident-form"), $("#base-map-form"), $("#notation")];
const unsavedValues = new Map(); // by field name
let pendingSave = Promise.resolve();

// Resolves once what was typed is stored, or has failed to be. A download waits for it.
export function saveIncident() {
  // One request at a time, so that an older value cannot overwrite a newer one.
  return (pendingSave = pendingSave.then(async () => {
    const values = Object.fromEntries(unsavedValues);
    if (!unsavedValues.size) return;
    try {
      await requestJson("incident", values);
      for (const [name, value] of Object.entries(values)) if (unsavedValues.get(name) === value) unsavedValues.delete(name);
      setText(form.querySelector("[role=alert]"), "");
      if (!unsavedValues.size) setText(form.querySelector("[role=status]"), "Saved.");
    } catch (error) {
      setText(form.querySelector("[role=alert]"), `Not saved: ${error.message} Press Enter to try again.`);
    }
  }));
}

function saveField(name, value) {
  unsavedValues.set(name, value);
  setText(form.querySelector("[role=status]"), "");
  saveIncident();
}

function setNotation(notation) {
  notationField.value = notation;
  notationField.dispatchEvent(new Event("change"));
}

async function loadIncident() {
  const { fields, base_map: baseMap, unviewed_count: unviewedCount } = await requestJson("incident");
  for (const input of form.querySelectorAll("input")) {
    if (!unsavedValues.has(input.name) && input !== document.activeElement) input.value = fields[input.name];
  }
  if (!localStorage.notation && fields.notation !== notationField.value) setNotation(fields.notation);
  form.elements.notation.value = notationField.value;
  baseMapForm.hidden = baseMap === null;
  baseMapForm.elements.path.value ||= baseMap ?? "";
  $("#unviewed-possibles").hidden = !unviewedCount;
  setText($("#unviewed-possibles"), `Possibles that nobody has looked at: ${unviewedCount.toLocaleString()}`);
}

form.elements.notation.append(...notationField.cloneNode(true).options);
form.oninput = ({ target }) => (target.name === "notation" ? setNotation(target.value) : saveField(target.name, target.value));
form.onkeydown = ({ key }) => key === "Enter" && saveIncident();
notationField.addEventListener("change", () => saveField("notation", (form.elements.notation.value = notationField.value)));

baseMapForm.onsubmit = async (event) => {
  event.preventDefault();
  try {
    const { base_map: baseMap } = await requestJson("incident/base-map", { path: baseMapForm.elements.path.value });
    await chart.loadBaseMap();
    setText(baseMapForm.querySelector("[role=alert]"), "");
    showToast(baseMap ? "The chart now shows your map" : "Map removed");
  } catch (error) {
    setText(baseMapForm.querySelector("[role=alert]"), `Not done: ${error.message}`);
  }
};

// A Possible counts as viewed when its card is on the screen at two polls in a row, so a held arrow key counts none.
const viewedKeys = new Set();
let previousKey = null;
setInterval(() => {
  const row = getDisplayedRow();
  const isOnScreen = row?.status === "possible" && !document.hidden && !chart.isFullScreen && $("#card").checkVisibility();
  if (isOnScreen && row.key === previousKey && !viewedKeys.has(row.key)) {
    viewedKeys.add(row.key);
    requestJson("incident/viewed", { feed: row.feed, track: row.track }).catch(() => viewedKeys.delete(row.key));
  }
  previousKey = isOnScreen ? row.key : null;
}, VIEW_POLL_INTERVAL_MS);

const refreshPanel = () => loadIncident().catch(() => {}); // the page reports an outage
onPanelOpen("handover", refreshPanel);
pageUsable.then(refreshPanel);
