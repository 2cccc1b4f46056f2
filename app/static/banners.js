// The banners and the alarm, for new contacts, faults and overruled decisions.

import { isAudioEnabled, playAlarm } from "./alarm.js";
import { $, createElement, setText } from "./dom.js";
import { FAULT_LABELS } from "./feeds.js";

const CONNECT_GRACE_MS = 5000; // a healthy feed delivers its first frame within this time
const pageTitle = document.title;
const state = {
  feeds: [],
  outages: [],
  deliveries: [], // the alert destinations that have a warning
  overruled: [], // this operator's decisions that another has overruled
  newContacts: [], // those that this operator has not acknowledged
  offline: null, // the time of the server's last response, and the error since then
  exportFailure: null,
};
const firstSeenRunningAt = new Map(); // by feed name
let acknowledgedKeys = new Set(); // faults that are silent until they clear and recur

export function updateBanners(changes) {
  const { feeds, newContacts, offline } = Object.assign(state, changes);
  const runningFeeds = feeds.filter((feed) => feed.state !== "ended");
  for (const { name } of runningFeeds) if (!firstSeenRunningAt.has(name)) firstSeenRunningAt.set(name, performance.now());
  const isLive = state.outages.length > 0 || runningFeeds.length > 0;
  const faults = listFaults(isLive);
  acknowledgedKeys = new Set(faults.map(({ key }) => key).filter((key) => acknowledgedKeys.has(key)));
  const isAlarming = newContacts.length > 0 || faults.some(({ key, raisesAlarm }) => raisesAlarm && !acknowledgedKeys.has(key));

  document.body.classList.toggle("offline", Boolean(offline));
  setText($("#faults"), faults.map(({ text }) => text).join("\n"));
  $("#faults").hidden = !faults.length;
  setText($("#alarm span"), describeNewContacts(newContacts) ?? "ALARM");
  $("#alarm").hidden = !isAlarming;
  $("#muted").hidden = !(isLive || isAlarming) || isAudioEnabled();
  document.title = isAlarming || (faults.length && (isLive || offline)) ? `⚠ ${pageTitle}` : pageTitle;
  if (isAlarming) playAlarm();
}

// Silences the current faults. Returns the id of a contact on which this operator was overruled, if there is one.
export function acknowledgeFaults() {
  const [notice] = listUnreadOverruled();
  acknowledgedKeys = new Set(listFaults(true).map(({ key }) => key));
  // One notice at a time, so that each contact is shown.
  for (const { id } of listUnreadOverruled()) acknowledgedKeys.delete(`overruled ${id}`);
  if (notice) sessionStorage[getReadKey(notice.id)] = "read";
  updateBanners({});
  return notice?.contact_id;
}

export function showWarnings(banner, title, lines) {
  banner.hidden = !lines.length;
  setText(banner.firstChild, `${title}${lines.length > 1 ? ` (${lines.length})` : ""}: ${lines.slice(0, 5).join(" · ")}`);
  banner.lastChild.replaceChildren(...lines.map((line) => createElement("li", {}, line)));
}

const getReadKey = (id) => `overruled ${location.pathname} ${id}`; // the home page serves many missions in one tab
const listUnreadOverruled = () => state.overruled.filter(({ id }) => !sessionStorage[getReadKey(id)]);

function describeNewContacts(contacts) {
  if (!contacts.length) return null;
  const names = contacts.slice(0, 4).map((contact) => `${contact.kind} #${contact.id}`).join(", ");
  return contacts.length > 1 ? `${contacts.length} NEW CONTACTS: ${names}${contacts.length > 4 ? "…" : ""}` : `NEW CONTACT: ${names}`;
}

function listFaults(isLive) {
  const { offline, feeds, outages, deliveries, exportFailure } = state;
  const faults = [];
  const addFault = (key, raisesAlarm, ...parts) => faults.push({ key, raisesAlarm, text: parts.filter(Boolean).join(": ") });
  if (offline) {
    addFault("offline", isLive, `CONNECTION LOST at ${offline.since.toLocaleTimeString()}. Nothing here is current. ${offline.reason}`);
  }
  for (const { id, text } of listUnreadOverruled()) addFault(`overruled ${id}`, true, "OVERRULED", text);
  for (const outage of outages) addFault(outage, true, "LINK LOST", outage);
  for (const { destination, warning, is_failing } of deliveries) {
    addFault(`delivery ${destination} ${is_failing}`, is_failing, "ALERT FAILURE", warning);
  }
  const haveAllEnded = feeds.length > 0 && feeds.every((feed) => feed.state === "ended");
  for (const { name, state, detail } of feeds) {
    const runningMs = performance.now() - firstSeenRunningAt.get(name);
    if (state in FAULT_LABELS) {
      const raisesAlarm = state !== "connecting" || runningMs > CONNECT_GRACE_MS;
      addFault(`${state} ${name}`, raisesAlarm, FAULT_LABELS[state].toUpperCase(), name, detail);
    } else if (state === "ended" && firstSeenRunningAt.has(name) && !haveAllEnded) {
      addFault(`${state} ${name}`, true, "FEED ENDED", name, detail);
    }
  }
  // Opening a finished mission to review it raises no alarm.
  if (haveAllEnded) addFault("ended", firstSeenRunningAt.size > 0, "WATCH ENDED", "no feed is being searched");
  if (exportFailure) addFault("exports", false, exportFailure);
  return faults;
}

$("#test-sound").onclick = playAlarm;
