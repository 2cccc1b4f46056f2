// The form for a new search, another flight, or corrected answers.

import { $, createElement } from "./dom.js";
import { pollForever, requestHome, showErrorIn } from "./home-http.js";
import { formatVolume, openPicker } from "./home-picker.js";

const CARD_POLL_INTERVAL_MS = 2000;
const form = $("#search-form");
const isCorrection = form.dataset.mode === "correct";
const findAll = (selector) => [...form.querySelectorAll(selector)];
const answerFields = findAll("[data-answer]");
const initialValues = new Map(answerFields.map((field) => [field, field.value]));

// Footage

let [cards, pickedPath, isCardListLoaded] = [[], null, false];
const getSelectedPath = () => form.querySelector("[name=footage]:checked")?.value;
const isLive = () => form.elements.source.value === "live";

function showFootageChoices(selectedPath) {
  const choices = cards.map((card) => [formatVolume(card), card.path]);
  if (pickedPath && !cards.some(({ path }) => path === pickedPath)) {
    choices.push([pickedPath.split(/[\\/]/).findLast(Boolean) ?? pickedPath, pickedPath]);
  }
  const labels = choices.map(([name, path]) => {
    const input = createElement("input", { type: "radio", name: "footage", value: path, checked: path === selectedPath });
    const text = createElement("span", {}, createElement("b", {}, name), createElement("small", {}, path));
    return createElement("label", { className: "choice" }, input, text);
  });
  $("#footage-choices").replaceChildren(...labels);
  $("#no-card").hidden = labels.length > 0;
}

async function refreshCards() {
  const latest = await requestHome("cards").catch(() => cards);
  if (isCardListLoaded && JSON.stringify(latest) === JSON.stringify(cards)) return;
  [cards, isCardListLoaded] = [latest, true];
  showFootageChoices(getSelectedPath() ?? cards.find(({ kind }) => kind === "card")?.path); // never a backup drive
}

function showSource() {
  $("#recorded").hidden = isLive();
  $("#live").hidden = !isLive();
  $("#add-stream").hidden = findAll(".stream").length >= Number(form.dataset.maxStreams);
}

function addStream() {
  $("#streams").append($("#stream-template").content.cloneNode(true));
  $(".stream:last-child [name=stream_name]").value = `drone ${findAll(".stream").length}`;
  $(".stream:last-child [name=address]").focus();
}

function readStream(row) {
  const readField = (name) => row.querySelector(`[name=${name}]`).value;
  return { name: readField("stream_name"), address: readField("address"), poses: readField("poses") };
}

// Submission

function buildRequestBody() {
  const fields = answerFields.filter((field) => !isCorrection || field.value !== initialValues.get(field));
  const answers = Object.fromEntries(fields.map((field) => [field.name, field.value]));
  if (isCorrection) {
    const hasUnticked = findAll("[name=feeds]:not(:checked)").length > 0;
    return { answers, feeds: hasUnticked ? findAll("[name=feeds]:checked").map((box) => box.value) : null };
  }
  const footage = isLive() ? { streams: findAll(".stream").map(readStream) } : { path: getSelectedPath() ?? "" };
  return { answers, name: $("#mission-name")?.value ?? "", ...footage };
}

function showFormError(error) {
  showErrorIn($("#form-error"), error);
  for (const field of findAll("[aria-invalid]")) field.removeAttribute("aria-invalid");
  const field = error?.field ? findAll(`[name=${error.field}]`)[error.row] : null;
  field?.setAttribute("aria-invalid", "true");
  field?.focus();
}

form.onsubmit = async (event) => {
  event.preventDefault();
  $("#submit").disabled = true; // a double click must not start two searches
  try {
    location.replace((await requestHome(form.dataset.action, buildRequestBody())).url);
  } catch (error) {
    showFormError(error);
    $("#submit").disabled = false;
  }
};
form.oninput = () => showFormError(null);
form.onclick = ({ target }) => {
  if (target.dataset.height) $("#launch_height").value = target.dataset.height;
  if (target.id === "toggle-feeds") {
    const hasUnticked = findAll("[name=feeds]:not(:checked)").length > 0;
    for (const box of findAll("[name=feeds]")) box.checked = hasUnticked;
  }
  if (target.id === "add-stream") addStream();
  if (target.matches("[data-remove]")) target.closest(".stream").remove();
  if (!isCorrection) showSource();
};
for (const field of findAll("[data-use-local]")) field.value = Intl.DateTimeFormat().resolvedOptions().timeZone ?? "";

if (!isCorrection) {
  $("#browse").onclick = () =>
    openPicker((path) => {
      showFootageChoices((pickedPath = path));
      showFormError(null);
    });
  showSource();
  pollForever(refreshCards, CARD_POLL_INTERVAL_MS);
}
