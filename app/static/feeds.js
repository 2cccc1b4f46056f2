// A tile for each live feed, with its latest frame, boxes and health.

import { $, createElement, setText } from "./dom.js";
import { buildUrl } from "./http.js";

export const FAULT_LABELS = { connecting: "No video yet", silent: "Feed lost", blind: "Cannot see", stopped: "Search stopped" };
const MAX_HEALTHY_LAG_S = 5;
const tilesByName = new Map();
const endedItemsByName = new Map();

export function showFeed({ name, state, detail, lag_s, frames_dropped, has_poses, preview }) {
  if (state === "ended") return showEndedFeed(name, detail);
  if (!tilesByName.has(name)) tilesByName.set(name, createTile(name));
  const { tile, svg, image, boxLayer, caption, overlay } = tilesByName.get(name);
  const isLive = state === "live";
  tile.classList.toggle("faulty", state in FAULT_LABELS || (isLive && lag_s > MAX_HEALTHY_LAG_S));
  setText(overlay, isLive ? (preview ? "" : "No picture") : FAULT_LABELS[state]);
  const health = isLive ? [`live, ${lag_s.toFixed(1)} s lag`, !has_poses && "no positions"] : [detail || FAULT_LABELS[state]];
  setText(caption, ["", ...[...health, frames_dropped && `frames lost: ${frames_dropped}`].filter(Boolean)].join(" · "));
  const url = preview && buildUrl("preview", { feed: name, sequence: preview.sequence });
  if (!preview || image.dataset.loading || image.getAttribute("href") === url) return;

  // Boxes are drawn once their frame has loaded. A slow connection skips frames.
  image.dataset.loading = "true";
  image.onerror = () => delete image.dataset.loading;
  image.onload = () => {
    delete image.dataset.loading;
    svg.setAttribute("viewBox", `0 0 ${preview.width} ${preview.height}`);
    boxLayer.replaceChildren();
    const margin = preview.width / 60;
    for (const [contactId, [left, top, width, height]] of preview.boxes) {
      const box = { x: left - margin, y: top - margin, width: width + 2 * margin, height: height + 2 * margin };
      for (const className of ["box outline", "box"]) appendSvgElement(boxLayer, "rect", { class: className, ...box });
      appendSvgElement(boxLayer, "text", { x: box.x, y: box.y - margin / 2, "font-size": 3 * margin }, contactId);
    }
  };
  image.setAttribute("href", url);
}

// A feed that restarts gets a new name, so an ended feed never needs its tile again.
function showEndedFeed(name, detail) {
  if (endedItemsByName.has(name)) return;
  tilesByName.get(name)?.tile.remove();
  tilesByName.delete(name);
  endedItemsByName.set(name, createElement("li", {}, createElement("b", {}, name), detail && `: ${detail}`));
  const list = $("#ended-feeds") ?? $("#feeds").appendChild(createElement("details", { id: "ended-feeds" }));
  const summary = createElement("summary", {}, `Ended: ${[...endedItemsByName.keys()].join(", ")}`);
  list.replaceChildren(summary, createElement("ul", {}, ...endedItemsByName.values()));
}

function appendSvgElement(parent, tagName, attributes = {}, text = "") {
  const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tagName));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function createTile(name) {
  const tile = $("#feeds").appendChild(createElement("figure", { className: "feed", title: "Click to enlarge" }));
  tile.onclick = () => tile.classList.toggle("enlarged");
  const svg = appendSvgElement(tile, "svg");
  const image = appendSvgElement(svg, "image", { width: "100%", height: "100%" });
  const boxLayer = appendSvgElement(svg, "g");
  const [overlay, caption] = [createElement("strong", {}), createElement("span", {})];
  tile.append(overlay, createElement("figcaption", {}, createElement("b", {}, name), caption));
  return { tile, svg, image, boxLayer, caption, overlay };
}
