// What is too slow for every update: the searched area, and the lists of tracks that have no contact.

import { showWarnings } from "./banners.js";
import { setTrackRows } from "./contacts.js";
import { $ } from "./dom.js";
import { buildUrl, requestJson } from "./http.js";
import { chart } from "./page-chart.js";
import { render, selection } from "./selection.js";

const TIMEOUT_MS = 120000;
const [MIN_INTERVAL_S, MAX_CPU_FRACTION] = [2, 0.1];

// Loads `value` again when the mission's version changes. That reads the whole mission, so it is limited to a tenth of
// one core: the search needs the rest.
class ThrottledResource {
  #version = null;
  #nextLoadAt = 0;
  #requestCount = 0;

  constructor(getUrl, onLoad, value) {
    Object.assign(this, { getUrl, onLoad, value });
  }

  refresh(version) {
    if (version !== this.#version && performance.now() >= this.#nextLoadAt) this.load(version);
  }

  async load(version = null) {
    const requestNumber = ++this.#requestCount;
    this.#nextLoadAt = Infinity;
    const value = await requestJson(this.getUrl(), null, TIMEOUT_MS).catch(() => null);
    if (requestNumber !== this.#requestCount) return;
    this.#nextLoadAt = performance.now() + 1000 * Math.max(MIN_INTERVAL_S, (value?.cpu_time_s ?? 0) / MAX_CPU_FRACTION);
    if (!value) return;
    [this.value, this.#version] = [value, version];
    this.onLoad(value);
    render();
  }

  // Lifts the limit once, so that the operator sees the effect of their own change.
  expedite() {
    if (this.#nextLoadAt !== Infinity) this.#nextLoadAt = 0;
  }
}

function showSearchSummary({ gaps, notes, map_layers: layers }) {
  showWarnings($("#gaps"), "NOT SEARCHED", gaps);
  showWarnings($("#notes"), "NOTE", notes);
  chart.setLayers(layers);
}

export const searchSummary = new ThrottledResource(() => "search-summary", showSearchSummary, { analyzed_feeds: [] });
// A silent list may be long, so its rows are loaded only while it is shown.
export const trackLists = new ThrottledResource(
  () => buildUrl("tracks", { list: selection.listName }),
  ({ lists }) => ["possible", "ashore", "ignored"].forEach((name) => setTrackRows(name, lists[name] ?? [])),
  { lists: {}, counts: {}, zones: [] },
);
