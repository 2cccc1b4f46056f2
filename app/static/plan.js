// The plan panel: a form, and the plan that it gives, with its route on the chart.

import { $, createElement, setText } from "./dom.js";
import { requestJson } from "./http.js";
import { chart } from "./page-chart.js";
import { onPanelOpen } from "./panels.js";

const PLAN_TIMEOUT_MS = 120000;
const [form, result, sourceField] = [$("#plan-form"), $("#plan-result"), $("#plan-source")];
const editedNames = new Set();
let layerName = null;

function showPlan({ title, figures, warnings, notice, files, layer }) {
  setText(result.querySelector("h3"), title);
  setText(result.querySelector("p.secondary"), notice);
  $("#plan-warnings").replaceChildren(...warnings.map((warning) => createElement("p", {}, warning)));
  result.querySelector("dl").replaceChildren(...figures.map(createFigureElement));
  $("#plan-files").replaceChildren(...files.map(createDownloadLink));
  [form.hidden, result.hidden, layerName] = [true, false, layer.name];
  result.parentElement.scrollTo(0, 0);
  chart.setLayer(layer);
  chart.fitLayer(layerName);
}

function discardPlan() {
  for (const link of $("#plan-files").children) URL.revokeObjectURL(link.href);
  [form.hidden, result.hidden] = [false, true];
  chart.removeLayer(layerName);
}

function createFigureElement([label, value, remark]) {
  return createElement("div", {}, createElement("dt", {}, label), createElement("dd", {}, createElement("b", {}, value), remark));
}

function createDownloadLink({ name, label, content }) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  return createElement("a", { href, download: name }, label);
}

function showSourceFields() {
  for (const fieldset of form.querySelectorAll("[data-source]")) fieldset.disabled = fieldset.dataset.source !== sourceField.value;
}

form.onsubmit = async (event) => {
  event.preventDefault();
  const settings = Object.fromEntries([...new FormData(form)].filter(([, value]) => value.trim()));
  $("#plan-submit").disabled = true;
  setText($("#plan-error"), "");
  try {
    showPlan(await requestJson("plan", { ...settings, pod: `${settings.pod}%` }, PLAN_TIMEOUT_MS));
  } catch (error) {
    setText($("#plan-error"), `No plan: ${error.message}`);
  } finally {
    $("#plan-submit").disabled = false;
  }
};

form.oninput = ({ target }) => editedNames.add(target.name);
sourceField.onchange = showSourceFields;
$("#plan-discard").onclick = discardPlan;
$("#plan-pick").onclick = async () => {
  const point = await chart.pickPoint("Tap the last known position");
  if (point) form.elements.last_known.value = `${point.latitude.toFixed(6)}, ${point.longitude.toFixed(6)}`;
};

onPanelOpen("plan", async () => {
  const defaults = await requestJson("plan/defaults").catch(() => ({}));
  for (const [name, value] of Object.entries(defaults)) if (!editedNames.has(name)) form.elements[name].value = value;
});
