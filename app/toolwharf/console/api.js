// The only module that talks to the service.
import { parseJson } from "./json.js";
import { ROOT, thisDevice, thisTab } from "./storage.js";

const READ_SECONDS = 60;
// A write may load a large document, or run a tool up to its deadline of an hour.
const WRITE_SECONDS = 3660;
const UNREACHABLE = "toolwharf cannot be reached. Check that it is running, then try again.";

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** `me` holds the key's rights once the service has accepted it. */
export const session = { key: thisTab.get("key") ?? thisDevice.get("key"), me: null };
export const isAdmin = () => session.me.role === "admin";

export function keepKey({ onDevice }) {
  (onDevice ? thisDevice : thisTab).set("key", session.key);
}

export function forgetKey() {
  session.key = null;
  thisTab.remove("key");
  thisDevice.remove("key");
}

/** A template tag that keeps each value inside its own segment of a path. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export function queryString(query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

async function send(method, route, { query, body, signal } = {}) {
  const isFile = body instanceof Blob;
  const headers = { "content-type": isFile ? "application/zip" : "application/json" };
  if (session.key) headers.authorization = `Bearer ${session.key}`;
  const response = await fetch(new URL(`v1/${route}${queryString(query)}`, ROOT), {
    method,
    headers,
    body: isFile ? body : JSON.stringify(body),
    cache: "no-store",
    signal: signal ?? AbortSignal.timeout(1000 * (method === "GET" ? READ_SECONDS : WRITE_SECONDS)),
  }).catch(() => {
    throw new ApiError(UNREACHABLE);
  });
  if (response.ok) return response;
  // Starting afresh drops everything that the revoked key had been shown.
  if (response.status === 401 && session.me) location.reload();
  const reply = await response.json().catch(() => null);
  const fallback = `The service, or a proxy before it, answered ${response.status}.`;
  throw new ApiError(reply?.error?.message ?? fallback, response.status);
}

async function request(method, route, options) {
  const text = await (await send(method, route, options)).text();
  return text ? parseJson(text) : null;
}

export const api = {
  get: (route, query) => request("GET", route, { query }),
  post: (route, body) => request("POST", route, { body }),
  put: (route, body) => request("PUT", route, { body }),
  patch: (route, body) => request("PATCH", route, { body }),
  delete: (route) => request("DELETE", route),
  blob: async (route) => (await send("GET", route)).blob(),

  /** Every page of a list that is ordered by name. */
  async all(route, query) {
    const items = [];
    for (let page = { has_more: true }; page.has_more; items.push(...page.data)) {
      page = await api.get(route, { ...query, limit: 1000, after: items.at(-1)?.name });
    }
    return items;
  },

  /** The chunks of a streamed reply. Throws unless the stream reaches its proper end. */
  async *stream(route, body, signal) {
    const response = await send("POST", route, { body, signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (;;) {
      const { value, done } = await reader.read().catch(() => ({ done: true }));
      if (done) throw new ApiError("The connection broke before the reply was complete.");
      const lines = (rest + value).split("\n");
      rest = lines.pop();
      for (const line of lines.filter((each) => each.startsWith("data: "))) {
        if (line.startsWith("data: [DONE]")) return;
        const chunk = parseJson(line.slice("data: ".length));
        if (chunk.error) throw new ApiError(chunk.error.message);
        yield chunk;
      }
    }
  },
};
