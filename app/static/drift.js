// The drift panel: the mission's time zone, wind and current, this window's forecast options, and the predicted area.

import { $, createElement, setText } from "./dom.js";
import { buildUrl, requestJson } from "./http.js";
import { chart } from "./page-chart.js";
import { closePanel, onPanelOpen } from "./panels.js";

const OPTIONS_KEY = `forecastOptions:${location.pathname}`; // one origin may serve several missions
const RELOCATION_TIMEOUT_MS = 300000;
const [timeZoneForm, conditionsForm, optionsForm] = [$("#time-zone-form"), $("#conditions-form"), $("#forecast-form")];
const readForm = (form) => Object.fromEntries([...new FormData(form)].filter(([, value]) => value.trim()));
// The options that the server has accepted. `arrival_s` is a time, so that it does not recede as the clock advances.
let options = JSON.parse(sessionStorage[OPTIONS_KEY] ?? "{}");
let onChange;
let hasPredictedArea = false;

export function getForecastQuery() {
  const { arrival_s: arrivalS = 0, ...query } = options;
  return { ...query, minutes: Math.max(0, arrivalS - Date.now() / 1000) / 60 };
}

export function setForecastListener(callback) {
  onChange = callback;
}

// Returns whether the server accepted the request.
async function updateConditions(url, body) {
  try {
    const entries = await requestJson(url, body);
    $("#conditions").replaceChildren(...entries.map(createEntryElement));
    setText($("#drift-error"), "");
    return true;
  } catch (error) {
    setText($("#drift-error"), `Not done: ${error.message}`);
    return false;
  }
}

function createEntryElement({ id, text }) {
  const onclick = async () => (await updateConditions("conditions/delete", { id })) && onChange();
  return createElement("li", {}, `${text} `, createElement("button", { onclick }, "Remove"));
}

// Without `body`, it only asks which feeds have no time zone.
async function updateTimeZone(body) {
  try {
    const question = (await requestJson("time-zone", body, RELOCATION_TIMEOUT_MS)).text;
    timeZoneForm.hidden = !question;
    setText(timeZoneForm.querySelector("p"), question);
    if (body) setText($("#drift-error"), "");
  } catch (error) {
    setText($("#drift-error"), `Not done: ${error.message}`);
  }
}

function showPredictedArea() {
  const layer = JSON.parse($("#card:not([hidden]) [data-layer]")?.dataset.layer ?? "null");
  if (layer) chart.setLayer(layer);
  else if (hasPredictedArea) chart.removeLayer("forecast");
  hasPredictedArea = Boolean(layer);
}

new MutationObserver(showPredictedArea).observe($("#card"), { childList: true, attributeFilter: ["hidden"] });

timeZoneForm.onsubmit = async (event) => {
  event.preventDefault();
  await updateTimeZone(readForm(timeZoneForm));
  onChange();
};

conditionsForm.onsubmit = async (event) => {
  event.preventDefault();
  if (!(await updateConditions("conditions", readForm(conditionsForm)))) return;
  conditionsForm.reset();
  onChange();
};

optionsForm.onsubmit = async (event) => {
  event.preventDefault();
  const { minutes = 0, ...query } = readForm(optionsForm);
  if (!(await updateConditions(buildUrl("conditions", query)))) return;
  options = { ...query, arrival_s: Date.now() / 1000 + 60 * minutes };
  sessionStorage[OPTIONS_KEY] = JSON.stringify(options);
  closePanel();
  onChange();
};

onPanelOpen("drift", () => {
  const { boat = "", target = "", minutes } = getForecastQuery();
  for (const [name, value] of Object.entries({ boat, target, minutes: Math.round(minutes) || "" })) optionsForm.elements[name].value = value;
  updateConditions("conditions");
  updateTimeZone();
  if (hasPredictedArea) chart.fitLayer("forecast");
});
