// The home page: recent missions, and the laptop's own buttons.

import { $, createElement } from "./dom.js";
import { pollForever, requestHome, showErrorIn } from "./home-http.js";
import { openPicker } from "./home-picker.js";

const REFRESH_INTERVAL_MS = 3000;
const showError = (error) => showErrorIn($("#home-error"), error);
let isOffline = false;

async function refreshMissions() {
  if (document.hidden || !$("#missions")) return;
  const html = await fetch("/").then((response) => response.text(), () => "");
  const missions = new DOMParser().parseFromString(html, "text/html").querySelector("#missions");
  if (!$("#missions")) return; // seaspot was quit meanwhile
  if (missions && missions.innerHTML !== $("#missions").innerHTML) $("#missions").replaceWith(missions);
  if (isOffline !== !missions) showError(missions ? null : new Error("seaspot does not answer. Start it again on the laptop."));
  isOffline = !missions;
}

async function quitServer() {
  await refreshMissions();
  if ($("#missions .running") && !confirm("A search is running. Stop it, and quit?")) return;
  await requestHome("quit", {});
  $("#quit").remove();
  $("main").replaceChildren(
    createElement("h1", {}, "seaspot has quit"),
    createElement("p", {}, "Your missions are saved. You can close this tab."),
  );
}

async function openMission(path) {
  location.href = (await requestHome("open", { path })).url;
}

async function makeShortcut() {
  $("#shortcut-result").textContent = `The shortcut is ready: ${(await requestHome("shortcut", {})).path}`;
}

if ($("#quit")) {
  $("#quit").onclick = () => quitServer().catch(showError);
  $("#make-shortcut").onclick = () => makeShortcut().catch(showError);
  $("#open-mission").onclick = () => openPicker((path) => openMission(path).catch(showError), { missionsOnly: true });
}
pollForever(refreshMissions, REFRESH_INTERVAL_MS);
