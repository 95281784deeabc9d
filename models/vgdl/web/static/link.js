// Talking to the server, and remembering which session is this tab's.

export const id = new URLSearchParams(location.search).get("id")?.trim() ?? "";
export const hostKey = location.hash.slice(1);
const tab = crypto.getRandomValues(new Uint32Array(4)).join("-");
const slot = hostKey ? "host" : `session:${id}`;
let lastRequest = Promise.resolve();

// A browser may refuse storage. The page then works until it is reloaded.
const shelf = (storage) => ({
  get(name) {
    try { return window[storage].getItem(name); } catch { return null; }
  },
  set(name, value) {
    try { value === null ? window[storage].removeItem(name) : window[storage].setItem(name, value); } catch {}
  },
});
export const inTab = shelf("sessionStorage");
export const inBrowser = shelf("localStorage");

// The token stays out of the address, so that a copied link never carries a session with it. Without an id,
// a new tab may be a new person, so it is only offered the session that the browser remembers.
export let token = inTab.get(slot) ?? (id ? inBrowser.get(slot) : null);
export const remembered = () => (hostKey ? null : inBrowser.get(slot));

export function adopt(value) {
  inTab.set(slot, (token = value));
  if (value && !hostKey) inBrowser.set(slot, value);
}

export function forget() {
  if (remembered() === token) inBrowser.set(slot, null);
}

// Requests go one at a time, so that an old frame never replaces a newer one. `fields` is called at sending.
export function ask(action, fields = () => ({})) {
  lastRequest = lastRequest.then(async () => {
    try {
      const body = JSON.stringify({ token: token ?? "", tab, ...fields() });
      const response = await fetch(`api/${action}`, { method: "POST", headers: { "Content-Type": "application/json" }, body });
      return { ...(await response.json()), status: response.status };
    } catch {
      return { error: "the server did not answer" };
    }
  });
  return lastRequest;
}
