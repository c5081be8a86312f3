// What the page knows, and how it talks to the server. The address holds who and where you are.

export const store = {
  screen: null,
  toast: null,
  confirm: null,
  rewording: null, // The message that is being edited or forwarded.
  menu: false,
  offline: false,
  opensAfter: null, // After an example starts: the thread of Cord's next message opens by itself.
  draw() {},
};

export function place() {
  return { as: "requester", ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
}

export function go(changes) {
  const entries = Object.entries({ ...place(), ...changes }).filter(([, value]) => value);
  history.pushState(null, "", `#${new URLSearchParams(entries)}`);
  Object.assign(store, { menu: false, opensAfter: null });
  arrive();
}

export function set(changes) {
  Object.assign(store, changes);
  store.draw();
}

export const url = (path) => `/page/${encodeURIComponent(place().as)}/${path}`;

let queue = Promise.resolve();

// Acts are sent in order, so what was typed in a form arrives before its Submit. Resolves to whether it worked.
export function act(request) {
  const target = url("act");
  queue = queue.then(async () => {
    try {
      const files = request.files && (await Promise.all(request.files.map(encode)));
      const body = JSON.stringify({ ...request, files });
      const response = await fetch(target, { method: "POST", headers: { "Content-Type": "application/json" }, body });
      if (!response.ok) throw new Error(await response.text());
      if (store.toast?.error && request.act !== "read") set({ toast: null });
      return true;
    } catch (error) {
      set({ toast: { text: error.message, error: true } });
      return false;
    }
  });
  return queue;
}

function encode(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: reader.result.split("base64,").at(-1).replace(/^data:$/, "") });
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

let watching = null;

export function arrive() {
  const { as, home } = place();
  if (home) act({ act: "home" });
  if (watching?.person === as) return store.draw();
  watching?.stop.abort();
  watching = { person: as, stop: new AbortController() };
  watch(watching.stop.signal);
}

async function watch(signal) {
  let since = "";
  while (!signal.aborted) {
    let screen;
    try {
      const response = await fetch(url(`screen?since=${since}`), { signal });
      if (response.status === 404) return go({ as: "requester" });
      screen = await response.json();
    } catch {
      if (signal.aborted) return;
      since = "";
      set({ offline: true });
      await new Promise((resolve) => setTimeout(resolve, 2000));
      continue;
    }
    since = screen.version;
    if (!signal.aborted) set({ screen, offline: false });
  }
}
