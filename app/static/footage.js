// The frame browser: plays or steps through a feed, adds contacts that the search missed, and draws ignore zones.

import { cycleBrightness } from "./brightness.js";
import { $, createElement, openDialog, setText } from "./dom.js";
import { buildUrl, postDecision, requestJson, sendRequest } from "./http.js";
import { addZone } from "./zones.js";

const MAX_FRAME_DELAY_MS = 1000; // for a photo, and across a gap
const [dialog, feedField, slider, viewport, marker] = ["", "-feed", "-slider", "-view", "-marker"].map((suffix) => $(`#footage${suffix}`));
const image = viewport.querySelector("img");
let [currentFrame, markedPoint, queuedRequest, isLoading] = [null, null, null, false];
let playback = null; // an object that identifies the running playback
let zoneVertices = null; // while a zone is being drawn
let onContactAdded;

export function openFootage(feedNames, start, addedCallback) {
  onContactAdded = addedCallback;
  feedField.replaceChildren(...feedNames.map((name) => createElement("option", { value: name }, name)));
  if (start) feedField.value = start.feed;
  openDialog(dialog);
  slider.focus();
  seek(start ? { sequence: start.sequence, frame: start.frame } : { index: 1 });
}

// Stops any playback or drawing. While a frame loads, only the latest request is queued.
async function seek(query, point = null) {
  queuedRequest = { query: { feed: feedField.value, ...query }, point };
  setPlayback(null);
  setZoneVertices(null);
  if (isLoading) return;
  image.ariaBusy = isLoading = true;
  while (queuedRequest) {
    const { query, point } = queuedRequest;
    [queuedRequest, currentFrame] = [null, null];
    try {
      showFrame(await fetchFrame(query));
      setMarkedPoint(queuedRequest ? null : point, point && "Moved to the nearest analysed frame: check the ring.");
    } catch (error) {
      setMarkedPoint(null, error.message);
    }
    image.parentElement.hidden = !currentFrame;
  }
  image.ariaBusy = isLoading = false;
}

// Returns the frame's metadata and decoded image, so that the image and its boxes appear together.
async function fetchFrame(query) {
  const frame = await requestJson(buildUrl("frame-info", query));
  const src = buildUrl("frame", { feed: query.feed, index: frame.index, original: frame.is_original, is_playing: Boolean(query.is_playing) });
  const decoded = createElement("img", { src });
  await decoded.decode().catch(() => sendRequest(src)); // throws with the server's error message
  return { ...frame, feed: query.feed, decoded };
}

function showFrame(frame) {
  currentFrame = frame;
  const previewNotice = frame.is_original ? "" : " · the footage is not available, so these are the saved previews";
  setText($("#footage-label"), `${frame.label} · ${frame.index} of ${frame.count}${previewNotice}`);
  slider.max = frame.count;
  if (!queuedRequest) slider.value = frame.index;
  image.src = frame.decoded.src;
  viewport.style.setProperty("--aspect", frame.decoded.naturalWidth / frame.decoded.naturalHeight);
  $("#footage-contacts").replaceChildren(...frame.contacts.map(createContactBox));
  showZones();
}

function createContactBox({ id, status, box }) {
  const element = createElement("div", { className: status }, createElement("b", { className: "badge" }, id));
  ["left", "top", "width", "height"].forEach((name, index) => (element.style[name] = `${100 * box[index]}%`));
  return element;
}

// Shows every analyzed frame. A slow machine plays slowly, because a skipped frame would be water that nobody saw.
async function play() {
  const thisPlayback = setPlayback({});
  setZoneVertices(null);
  let [frame, shownAt] = [currentFrame, performance.now()];
  try {
    while (frame.index < frame.count) {
      const next = await fetchFrame({ feed: frame.feed, index: frame.index, is_playing: true });
      const delayMs = next.time_s === null ? MAX_FRAME_DELAY_MS : Math.min(MAX_FRAME_DELAY_MS, 1000 * (next.time_s - frame.time_s));
      await new Promise((resolve) => setTimeout(resolve, shownAt + delayMs - performance.now()));
      if (playback !== thisPlayback) return;
      [frame, shownAt] = [next, performance.now()];
      showFrame(frame);
    }
    seek({ index: frame.index });
  } catch (error) {
    if (playback !== thisPlayback) return;
    setPlayback(null);
    setMarkedPoint(null, error.message);
  }
}

function setPlayback(value) {
  setText($("#footage-play"), value ? "Pause" : "Play");
  return (playback = value);
}

async function togglePlayback() {
  if (playback) return seek({ index: currentFrame.index }); // at full resolution
  if (currentFrame && currentFrame.index === currentFrame.count) await seek({ index: 1 });
  if (currentFrame && !isLoading) play();
}

// `point` has x and y as fractions of the frame's width and height.
function setMarkedPoint(point, hint) {
  markedPoint = point;
  marker.hidden = !point;
  if (point) Object.assign(marker.style, { left: `${100 * point.x}%`, top: `${100 * point.y}%` });
  setText($("#footage-hint"), hint ?? (point ? "What is it?" : "Numbered boxes are known contacts. Tap anything that was missed."));
  for (const button of dialog.querySelectorAll("[data-add]")) Object.assign(button, { disabled: !point, hidden: Boolean(zoneVertices) });
}

function setZoneVertices(vertices) {
  zoneVertices = vertices;
  setText($("#footage-zone"), vertices ? "Cancel the zone" : "Ignore a zone");
  Object.assign($("#footage-zone-finish"), { hidden: !vertices, disabled: !(vertices?.length >= 3) });
  setMarkedPoint(null, vertices && "Tap the corners of the part to ignore. Nothing in it will raise an alarm.");
  showZones();
}

function showZones() {
  const rings = [...(currentFrame?.zones ?? []), ...(zoneVertices?.length ? [zoneVertices] : [])];
  const paths = rings.map((ring) => {
    const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
    path.setAttribute("d", `M${ring.join("L")}Z`);
    return path;
  });
  $("#footage-zones").replaceChildren(...paths);
}

async function toggleZoneDrawing() {
  if (zoneVertices) return setZoneVertices(null);
  if (playback) await togglePlayback();
  if (currentFrame?.is_stationary) return setZoneVertices([]);
  setMarkedPoint(null, "The camera is not fixed here, so draw the zone on the chart: it is under Area.");
}

async function finishZone() {
  const { feed, frame_key: frameKey, index } = currentFrame;
  try {
    const text = await addZone(zoneVertices, [feed, frameKey[0]]);
    await seek({ index });
    setMarkedPoint(null, text);
  } catch (error) {
    setZoneVertices([]);
    setMarkedPoint(null, `Not done: ${error.message}`);
  }
}

function stepFrames(frameCount) {
  slider.valueAsNumber += frameCount;
  seek({ index: slider.value });
}

function toggleZoom() {
  viewport.style.setProperty("--zoom", viewport.style.getPropertyValue("--zoom") === "3" ? "1" : "3");
  const { x, y } = markedPoint ?? { x: 0.5, y: 0.5 };
  viewport.scrollTo(x * image.width - viewport.clientWidth / 2, y * image.height - viewport.clientHeight / 2);
}

async function addContact(kind) {
  const [{ feed, index, frame_key }, point] = [currentFrame, markedPoint];
  setMarkedPoint(null);
  try {
    onContactAdded(await postDecision("add", { feed, index, frame_key, kind, ...point }));
    dialog.close();
  } catch (error) {
    setMarkedPoint(point, error.message);
  }
}

image.onclick = (event) => {
  if (!currentFrame) return;
  const toFraction = (offset, length) => Math.min(1, Math.max(0, offset / length));
  const point = { x: toFraction(event.offsetX, image.width), y: toFraction(event.offsetY, image.height) };
  if (zoneVertices) return setZoneVertices([...zoneVertices, [point.x, point.y]]);
  if (playback) return togglePlayback();
  if (!currentFrame.analyzed_index) return setMarkedPoint(null, "No frame near this one was analysed, so nothing can be added here.");
  currentFrame.analyzed_index === currentFrame.index ? setMarkedPoint(point) : seek({ index: currentFrame.analyzed_index }, point);
};
dialog.addEventListener("close", () => playback && !dialog.open && togglePlayback());
feedField.onchange = () => seek({ index: 1 });
slider.oninput = () => seek({ index: slider.value });
$("#footage-play").onclick = togglePlayback;
$("#footage-zone").onclick = toggleZoneDrawing;
$("#footage-zone-finish").onclick = finishZone;
$("#footage-zoom").onclick = toggleZoom;
$("#footage-close").onclick = () => dialog.close();
dialog.onclick = ({ target: { dataset } }) => {
  if (dataset.step) stepFrames(Number(dataset.step));
  if (dataset.add) addContact(dataset.add);
};

const KEY_HANDLERS = {
  arrowleft: ({ shiftKey }) => stepFrames(shiftKey ? -10 : -1),
  arrowright: ({ shiftKey }) => stepFrames(shiftKey ? 10 : 1),
  " ": togglePlayback,
  z: toggleZoom,
  b: cycleBrightness,
};

addEventListener("keydown", (event) => {
  if (!dialog.open || event.defaultPrevented || event.target === feedField || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  if (!KEY_HANDLERS[key]) return void (/^[b-z\d]$/.test(key) && setText($("#footage-hint"), "That key does nothing here. Space plays, ← and → step, and Esc goes back."));
  event.preventDefault();
  KEY_HANDLERS[key](event);
});
