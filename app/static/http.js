// Requests to the server, and the operator on whose behalf they are sent.

import { $ } from "./dom.js";

// crypto.randomUUID is missing over plain HTTP, which other devices use.
export const createId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

// Each window is one operator, also after a reload.
export const operatorId = (sessionStorage.operatorId ??= createId());
const nameField = $("#operator-name");
nameField.value = localStorage.operatorName ?? "";
nameField.oninput = () => (localStorage.operatorName = nameField.value);

// The server refused the request. After any other error, it may or may not have been applied.
export class HttpError extends Error {
  constructor(body, isJson) {
    const details = isJson ? JSON.parse(body) : { message: body };
    super(details.message);
    this.details = details;
  }
}

export const buildUrl = (path, query) => `${path}?${new URLSearchParams(query)}`;

export async function sendRequest(url, body, timeoutMs = 20000) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout(timeoutMs) }).catch(() => {
    throw new Error("seaspot does not answer.");
  });
  if (!response.ok) throw new HttpError(await response.text(), response.headers.get("Content-Type") === "application/json");
  return response;
}

export const requestJson = async (...request) => (await sendRequest(...request)).json();

// The server applies each `requestId` once.
export function postAsOperator(path, body, requestId) {
  return requestJson(path, { ...body, operator_id: operatorId, operator_name: nameField.value, request_id: requestId });
}

let unansweredRequest = null;

// Repeating a request that failed reuses its id, because only its response may have been lost.
export async function postDecision(path, body) {
  const key = JSON.stringify([path, body]);
  if (unansweredRequest?.key !== key) unansweredRequest = { key, id: createId() };
  const row = await postAsOperator(path, body, unansweredRequest.id);
  unansweredRequest = null;
  return row;
}
