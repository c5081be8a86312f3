// The app's forms, confirmations, and the page's own notices.

import { blocks } from "./blocks.js";
import { h } from "./dom.js";
import { act, go, set, store } from "./store.js";
import { text, words } from "./text.js";

function dialog({ key, title, back, cancel, submit }, body, buttons) {
  const instead = (action) => (event) => {
    event.preventDefault();
    action();
  };
  return h(
    "dialog",
    { key, "aria-label": words(title), oncancel: instead(cancel), after: (node) => node.open || node.showModal() },
    h(
      "form",
      { onsubmit: instead(submit) },
      h("header", {}, h("h2", {}, text(title))),
      body,
      h("footer", {}, buttons),
      h("button.icon.dismiss", { type: "button", "aria-label": back ? "Go back" : "Dismiss", onclick: cancel }, back ? "←" : "✕"),
    ),
  );
}

export function modal() {
  const view = store.screen.modal;
  if (!view) return null;
  const cancel = () => act({ act: "close", view: view.view });
  const submit = () => act({ act: "submit", view: view.view });
  return dialog(
    { key: view.view, title: view.title, back: view.depth > 1, cancel, submit },
    [
      h("div.scroller", { tabindex: !view.submit && -1 }, blocks(view)),
      store.toast?.error && h("p.error", { role: "alert" }, store.toast.text),
    ],
    [
      (view.close || view.submit) && h("button.button", { type: "button", onclick: cancel }, text(view.close) ?? "Cancel"),
      view.submit && h("button.button.primary", { key: "submit" }, text(view.submit)),
    ],
  );
}

export function confirmation() {
  const { confirm } = store;
  if (!confirm) return null;
  const cancel = () => set({ confirm: null });
  const submit = () => {
    cancel();
    confirm.then();
  };
  return dialog({ key: "confirm", title: confirm.title, cancel, submit }, h("div.scroller.words", {}, text(confirm.text)), [
    h("button.button", { type: "button", onclick: cancel }, text(confirm.deny)),
    h("button.button", { class: confirm.style ?? "primary" }, text(confirm.confirm)),
  ]);
}

// Edits a message, or forwards it with some words above.
export function rewording() {
  const draft = store.rewording;
  if (!draft) return null;
  const { ts, channel: from } = draft.message;
  const isForward = draft.act === "forward";
  const cancel = () => set({ rewording: null });
  async function submit() {
    const channel = draft.channel ?? from;
    cancel();
    if (!(await act({ act: draft.act, ts, channel, text: draft.text }))) set({ rewording: draft });
    else if (isForward) go({ channel, thread: null });
  }
  const option = ({ id, name, direct }) => h("option", { value: id, selected: id === from }, direct ? name : `#${name}`);
  const entry = (label, field) => h("label.block.input-block", {}, h("span.label", {}, label), field);
  const keep = (name) => ({ target }) => void (draft[name] = target.value);
  const body = [
    isForward && entry("To", h("select", { onchange: keep("channel") }, store.screen.channels.map(option))),
    entry("Message", h("textarea.field", { initial: draft.text, autofocus: true, oninput: keep("text") })),
    store.toast?.error && h("p.error", { role: "alert" }, store.toast.text),
  ];
  const title = { nodes: [isForward ? "Forward message" : "Edit message"] };
  return dialog({ key: "rewording", title, cancel, submit }, h("div.scroller", {}, body), [
    h("button.button", { type: "button", onclick: cancel }, "Cancel"),
    h("button.button.primary", {}, isForward ? "Forward" : "Save"),
  ]);
}

export function toast() {
  const shown = store.offline ? { text: "The demo has stopped. Run cordbot demo again.", error: true } : store.toast;
  if (!shown || (store.screen.modal && !store.offline)) return null;
  return h(
    "div.toast",
    { key: "toast", role: shown.error ? "alert" : "status", class: shown.error && "failed" },
    h("span", {}, shown.text),
    !store.offline && h("button.icon", { "aria-label": "Dismiss", onclick: () => set({ toast: null }) }, "✕"),
  );
}
