// A mission's scan, watch or correction, with its controls. It appears only when the home page serves the mission.

import { $, createElement, setText } from "./dom.js";
import { pollForever, requestHome } from "./home-http.js";

const POLL_INTERVAL_MS = 1000;
const missionId = location.pathname.match(/^\/missions\/(\w+)\/$/)?.[1];
const missionPath = `missions/${missionId}`;
let [status, renderedJson, commandError, commandCount] = [null, "", null, 0];

async function refreshStatus() {
  const previousCommandCount = commandCount;
  const latest = await requestHome(missionPath).catch(() => null); // the page's own banner reports a lost connection
  if (latest && commandCount === previousCommandCount) showStatus(latest);
}

async function sendCommand(path) {
  commandError = null;
  const latest = await requestHome(`${missionPath}/${path}`, {}).catch((error) => void (commandError = error.message));
  commandCount++; // discards a poll that was answered before the command
  showStatus(latest ?? status);
}

function showStatus(latest) {
  status = latest;
  const json = JSON.stringify([status, commandError]);
  if (json === renderedJson) return;
  renderedJson = json;
  const { job, is_laptop, log, pending_scans } = status;
  const isRunning = Boolean(job) && !job.outcome;
  $("#job-bar").dataset.state = isRunning ? job.kind : (job?.outcome ?? "idle");
  $("#job-bar").classList.toggle("failed", Boolean(commandError || job?.is_failure));
  setText($("#job-text"), commandError ?? job?.text ?? "");
  $("#job-details").replaceChildren(...(job?.details ?? []).map((line) => createElement("li", {}, line)));
  $("#job-progress").hidden = !isRunning || job.kind === "watch";
  if (job?.fraction == null) $("#job-progress").removeAttribute("value");
  else $("#job-progress").value = job.fraction;
  $("#job-log").hidden = !log;
  setText($("#job-log pre"), log);
  $("#stop-job").hidden = !(is_laptop && job?.can_stop);
  setText($("#stop-job"), job?.kind === "watch" ? "Stop search" : "Stop scan");
  $("#add-flight").hidden = $("#correct-answers").hidden = isRunning || !is_laptop;
  $("#go-home").target = isRunning && job.kind === "watch" ? "_blank" : ""; // this tab sounds the alarm
  $("#pending-scans").replaceChildren(...(is_laptop ? pending_scans.map(createPendingScanRow) : []));
}

function createPendingScanRow({ id, name }) {
  const question = `Skip the rest of ${name}? What was not scanned stays unsearched.`;
  return createElement(
    "p",
    {},
    createElement("span", {}, `${name} is NOT fully scanned.`),
    createElement("button", { onclick: () => confirm(question) && sendCommand(`scans/${id}/forget`) }, "Skip the rest"),
    createElement("button", { className: "resume", onclick: () => sendCommand(`scans/${id}/resume`) }, "Resume scan"),
  );
}

if (missionId) {
  $("#job-bar").hidden = false;
  $("#add-flight").href = `/add/${missionId}`;
  $("#correct-answers").href = `/correct/${missionId}`;
  $("#stop-job").onclick = () => {
    if (status.job.kind !== "watch" || confirm("Stop the live search? Nothing will be searched until you start it again.")) sendCommand("stop");
  };
  pollForever(refreshStatus, POLL_INTERVAL_MS);
}
