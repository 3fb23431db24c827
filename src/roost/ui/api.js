// Calls to the server, with the token that this browser has signed in with.

const TOKEN = "roost.token";

export const token = () => localStorage.getItem(TOKEN) ?? "";
export const keepToken = (secret) => localStorage.setItem(TOKEN, secret);
export const forgetToken = () => localStorage.removeItem(TOKEN);

export class Refusal extends Error {
  constructor(status, text) {
    super(text);
    this.status = status;
  }
}

/** A tag for addresses. It escapes each value, so that no name can pass for a path or a query. */
export const path = (parts, ...values) =>
  String.raw({ raw: parts }, ...values.map(encodeURIComponent));

/** "?a=1", without the parameters that are empty. */
export function query(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export async function send(method, address, body, signal) {
  const headers = { "X-Nomad-Token": token() };
  const options = { method, headers, signal, body: JSON.stringify(body), cache: "no-store" };
  const response = await fetch(address, options).catch((error) => {
    throw signal?.aborted ? error : new Refusal(0, "The server does not answer.");
  });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response;
}

export const get = async (address, signal) =>
  (await send("GET", address, undefined, signal)).json();
export const put = async (address, body, signal) =>
  (await send("PUT", address, body, signal)).json();
