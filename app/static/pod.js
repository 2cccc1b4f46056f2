// The POD map on the chart, and the part of the Area panel that sets its target and the assigned area.

import { $, createElement, setText } from "./dom.js";
import { buildUrl, sendRequest } from "./http.js";
import { chart } from "./page-chart.js";
import { pageUsable } from "./startup.js";

const LAYER_NAMES = ["pod", "assigned-area"];
const TIMEOUT_MS = 120000;
const [MIN_POLL_INTERVAL_MS, MAX_POLL_INTERVAL_MS] = [2000, 60000];
const POLL_INTERVAL_FACTOR = 10; // times the last request's duration, so that a live search keeps the processor
let token = "";
let changeCount = 0;

function renderView(view) {
  token = view.token;
  $("#pod-target").value = view.target;
  $("#pod-percent").hidden = view.percent === null;
  $("#pod-remove").hidden = !view.has_area;
  setText($("#pod-percent"), `${view.percent}%`);
  setText($("#pod-headline"), view.headline);
  $("#pod-assumptions").replaceChildren(...view.assumptions.map((text) => createElement("li", {}, text)));
  for (const name of LAYER_NAMES) {
    const layer = view.layers.find((candidate) => candidate.name === name);
    if (layer) chart.setLayer(layer);
    else chart.removeLayer(name);
  }
}

async function pollView() {
  const [startMs, previousChangeCount] = [performance.now(), changeCount];
  try {
    const response = await sendRequest(buildUrl("pod", { change_token: token }), null, TIMEOUT_MS);
    const view = response.status !== 204 && (await response.json());
    if (view && changeCount === previousChangeCount) renderView(view);
  } catch (error) {
    token = "";
    $("#pod-percent").hidden = true;
    setText($("#pod-headline"), `The POD map is out of date: ${error.message}`);
  }
  const intervalMs = Math.min(MAX_POLL_INTERVAL_MS, POLL_INTERVAL_FACTOR * (performance.now() - startMs));
  setTimeout(pollView, Math.max(MIN_POLL_INTERVAL_MS, intervalMs));
}

async function postChange(path, body) {
  $("#pod-choice").hidden = true;
  try {
    const view = await (await sendRequest(path, body)).json();
    changeCount += 1;
    renderView(view);
    setText($("#pod-error"), "");
    if (body.content) chart.fitLayer("assigned-area");
  } catch (error) {
    const choices = error.details?.choices;
    token = ""; // the next poll restores the target that the server has
    setText($("#pod-error"), choices ? "That file holds several areas." : `Not done: ${error.message}`);
    if (choices) showChoices(choices, (name) => postChange(path, { ...body, area_name: name }));
  }
}

function showChoices(names, onChoose) {
  const select = $("#pod-choice select");
  select.replaceChildren(new Option("Choose", ""), ...names.map((name) => new Option(name, name)));
  select.onchange = () => select.value && onChoose(select.value);
  $("#pod-choice").hidden = false;
}

$("#pod-target").onchange = ({ target }) => postChange("pod/target", { target: target.value });
$("#pod-remove").onclick = () => postChange("pod/area", { coordinates: null });
$("#pod-load").onclick = () => $("#pod-file").click();

$("#pod-draw").onclick = async () => {
  const polygon = await chart.drawPolygon("Tap the corners of the assigned area");
  if (polygon) await postChange("pod/area", { coordinates: polygon.coordinates });
};

$("#pod-file").onchange = ({ target }) => {
  const [[file], reader] = [target.files, new FileReader()];
  if (!file) return;
  reader.onload = () => postChange("pod/area-file", { file_name: file.name, content: reader.result.split(",")[1] ?? "" });
  reader.onerror = () => setText($("#pod-error"), `Not done: ${file.name} cannot be read.`);
  reader.readAsDataURL(file);
  target.value = ""; // so that choosing the same file again is a change
};

pageUsable.then(pollView);
