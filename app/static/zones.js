// The list of ignore zones, and the drawing of one on the chart. footage.js draws one on a picture.

import { reloadAfterRuleChange, runCommand, sendDecision } from "./decisions.js";
import { $, createElement, formatCount } from "./dom.js";
import { chart } from "./page-chart.js";

let displayedZones = null;

// `ring` has [latitude, longitude] vertices or, with `window` as [feed, sequence], fractions of that frame.
export async function addZone(ring, window = null) {
  const { id, silenced_count: count } = await sendDecision("zones", { ring, window });
  await reloadAfterRuleChange();
  return `Zone ${id} added: ${formatCount(count, "contact")} moved to Ignored. It does not count as searched`;
}

export function showZones(zones) {
  if (JSON.stringify(zones) === displayedZones) return;
  displayedZones = JSON.stringify(zones);
  $("#zones").replaceChildren(...zones.map(createZoneElement));
}

async function removeZone(id) {
  await sendDecision("zones/remove", { id });
  await reloadAfterRuleChange();
  return `Zone ${id} removed: what it silenced is in To review`;
}

function createZoneElement({ id, text }) {
  const button = createElement("button", { onclick: () => runCommand(`remove zone ${id}`, () => removeZone(id)) }, "Remove");
  return createElement("li", {}, createElement("span", {}, createElement("b", {}, `Zone ${id} `), text), button);
}

$("#draw-zone").onclick = async () => {
  const polygon = await chart.drawPolygon("Tap the corners of the water to ignore. Nothing in it will raise an alarm.");
  if (polygon) runCommand("zone", () => addZone(polygon.coordinates[0].map(([longitude, latitude]) => [latitude, longitude])));
};
