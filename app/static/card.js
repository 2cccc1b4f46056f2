// The selected contact's card, which the server renders with the report's template.

import { $, copyText, showToast } from "./dom.js";
import { getForecastQuery, setForecastListener } from "./drift.js";
import { buildUrl, sendRequest } from "./http.js";

const ANIMATION_INTERVAL_MS = 160;
const REFRESH_INTERVAL_MS = 1000; // a contact in view changes twice a second
const FORECAST_INTERVAL_MS = 15000; // the age of the fix and the prediction change with the clock
const [container, notationField] = [$("#card"), $("#notation")];
let [requestedRow, displayedRow, pendingRequest] = [null, null, null];
let [fetchedAt, switchedAt, animationIndex, isPointerDown] = [0, 0, 0, false];

const isSameCard = (a, b) => ["key", "status", "stage"].every((name) => a?.[name] === b?.[name]);
// The row whose card is on the screen. Decisions apply to that row only.
export const getDisplayedRow = () => (isSameCard(displayedRow, requestedRow) ? displayedRow : null);
// When the card last changed to another contact, by performance.now().
export const getCardSwitchTime = () => switchedAt;

export async function showCard(row) {
  const isDifferent = !isSameCard(row, requestedRow) || row?.kind !== requestedRow?.kind || row?.track_count !== requestedRow?.track_count;
  requestedRow = row;
  container.hidden = !row;
  const isThrottled = isPointerDown || performance.now() - fetchedAt < REFRESH_INTERVAL_MS;
  const isCurrent = row === displayedRow && performance.now() - fetchedAt < FORECAST_INTERVAL_MS;
  if (!row || (!isDifferent && (isCurrent || pendingRequest || isThrottled))) return;
  const subject = row.id ? { id: row.id } : { feed: row.feed, track: row.track };
  const url = buildUrl("card", { ...subject, ...getForecastQuery(), notation: notationField.value });
  const request = (pendingRequest = sendRequest(url).then((response) => response.text()));
  const html = await request.catch(() => null);
  if (pendingRequest !== request) return;
  [pendingRequest, fetchedAt] = [null, performance.now()];
  if (html === null && displayedRow?.key === row.key) return; // the stale card's position is still useful
  if (isPointerDown && !isDifferent) return; // the next update requests it again
  if (displayedRow?.key !== row.key) switchedAt = fetchedAt;
  displayedRow = html === null ? null : row;
  container.innerHTML = html ?? "";
  showAnimationFrame();
}

function reloadCard() {
  const row = requestedRow;
  requestedRow = null;
  showCard(row);
}

export async function copyPosition() {
  // A change of status does not move the position, so only the key must match.
  const text = displayedRow && displayedRow.key === requestedRow?.key && container.querySelector("[data-copy]")?.dataset.copy;
  if (!text) return showToast(requestedRow ? "There is no position to copy." : "This list is empty.", true);
  await copyText(text);
  showToast(`Copied ${text}`);
}

function showAnimationFrame() {
  const frames = container.querySelectorAll(".animation img");
  frames.forEach((frame, index) => frame.classList.toggle("visible", index === animationIndex % frames.length));
}

setInterval(() => {
  animationIndex++;
  showAnimationFrame();
}, ANIMATION_INTERVAL_MS);
// Replacing a button between pointerdown and pointerup would lose the click.
for (const type of ["pointerdown", "pointerup", "pointercancel"]) addEventListener(type, () => (isPointerDown = type === "pointerdown"));
notationField.value = localStorage.notation ?? "ddm";
notationField.onchange = () => {
  localStorage.notation = notationField.value;
  reloadCard();
};
setForecastListener(reloadCard);
