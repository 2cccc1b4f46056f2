// Requests to the home page's server.

// Resolves to the JSON response. Rejects with the server's message, and with the `field` and `row` at fault, if any.
export async function requestHome(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("seaspot does not answer. Start it again on the laptop.");
  });
  const result = await response.json().catch(() => ({ message: "seaspot could not do that. Try again." }));
  if (!response.ok) throw Object.assign(new Error(result.message), { field: result.field, row: result.row });
  return result;
}

// Shows `error` in `element`, or hides it if there is none.
export function showErrorIn(element, error) {
  Object.assign(element, { textContent: error?.message ?? "", hidden: !error });
}

// Calls `poll` now and then `intervalMs` after each call has ended.
export async function pollForever(poll, intervalMs) {
  for (;;) {
    await poll();
    await new Promise((resolve) => setTimeout(resolve, intervalMs));
  }
}
