// The grid's filters. They apply to the grid only, so the queue never hides a contact.

import { $, createElement, setText, showError } from "./dom.js";
import { buildUrl, requestJson } from "./http.js";
import { render, selection } from "./selection.js";

const MIN_UNIX_TIME_S = 1e8; // a smaller time is on the footage's clock
const form = $("#filters");
const { kind: kindField, size: sizeField, color: colorField, feed: feedField, from: fromSlider, to: toSlider } = form.elements;
const colorsByThumbnail = new Map();
let [times, minTimeS, maxTimeS] = [[], -Infinity, Infinity]; // each slider indexes the rows' sorted times
let isLoadingColors = false;

const getColor = (row) => colorsByThumbnail.get(row.thumbnail.join());
export const isFiltering = () => [kindField, sizeField, colorField, feedField].some(({ value }) => value) || [minTimeS, maxTimeS].some(Number.isFinite);
export const isAwaitingColors = () => isLoadingColors;

export function filterRows(rows) {
  showOptions(rows);
  if (colorField.value && rows.some((row) => getColor(row) === undefined)) loadColors(rows);
  const [kind, size, color, feed] = [kindField, sizeField, colorField, feedField].map(({ value }) => value);
  const [minSizeM, maxSizeM] = size.split("-").map(Number);
  const hasSize = ({ size_m: sizeM }) => (size === "unknown" ? !sizeM : sizeM && sizeM >= minSizeM && sizeM < maxSizeM);
  return rows.filter(
    (row) =>
      (!kind || row.kind === kind) &&
      (!size || hasSize(row)) &&
      (!color || getColor(row) === color) &&
      (!feed || row.feed === feed) &&
      row.time_s >= minTimeS &&
      row.time_s <= maxTimeS,
  );
}

export function resetFilters() {
  form.reset();
  [minTimeS, maxTimeS] = [-Infinity, Infinity];
}

async function loadColors(rows) {
  if (isLoadingColors) return;
  isLoadingColors = true;
  try {
    const entries = await requestJson(buildUrl("colors", { list: selection.listName }), null, 120000);
    for (const row of rows) colorsByThumbnail.set(row.thumbnail.join(), null); // one that has changed since is not in `entries`
    for (const [thumbnail, color] of entries) colorsByThumbnail.set(thumbnail.join(), color);
  } catch (error) {
    colorField.value = "";
    showError(error);
  }
  isLoadingColors = false;
  render();
}

function showOptions(rows) {
  const knownFeeds = new Set([...feedField.options].map(({ value }) => value));
  for (const feed of new Set(rows.map((row) => row.feed))) if (!knownFeeds.has(feed)) feedField.add(createElement("option", { value: feed }, feed));
  times = [...new Set(rows.map((row) => row.time_s))].sort((a, b) => a - b);
  fromSlider.max = toSlider.max = Math.max(0, times.length - 1);
  fromSlider.value = times.filter((timeS) => timeS < minTimeS).length;
  toSlider.value = times.findLastIndex((timeS) => timeS <= maxTimeS);
  setText($("#filter-from"), Number.isFinite(minTimeS) ? formatTime(minTimeS) : "the start");
  setText($("#filter-to"), Number.isFinite(maxTimeS) ? formatTime(maxTimeS) : "the end");
}

function formatTime(timeS) {
  const clock = new Date(1000 * timeS).toISOString().slice(11, 19);
  return timeS < MIN_UNIX_TIME_S ? `${clock.replace(/^00:0?/, "")} in video` : clock;
}

form.oninput = ({ target }) => {
  const index = target.valueAsNumber;
  if (target === fromSlider) minTimeS = index > 0 ? times[index] : -Infinity;
  if (target === toSlider) maxTimeS = index < times.length - 1 ? times[index] : Infinity;
  render();
};
form.onchange = ({ target }) => target.tagName === "SELECT" && target.blur(); // or the next key would go to it
$("#clear-filters").onclick = () => {
  resetFilters();
  render();
};
