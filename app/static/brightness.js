// Brightens every close-up and the footage on this page. The stored images do not change.

import { setText } from "./dom.js";

const NEXT_STEP_LABELS = ["Brighten", "Brighter", "Normal light"];
let level = 0;

export function cycleBrightness() {
  document.body.dataset.brightness = level = (level + 1) % NEXT_STEP_LABELS.length;
  for (const label of document.querySelectorAll(".brighten span")) setText(label, NEXT_STEP_LABELS[level]);
}

for (const button of document.querySelectorAll(".brighten")) button.onclick = cycleBrightness;
