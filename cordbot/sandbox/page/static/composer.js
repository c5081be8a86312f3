// The box one types in. Each person has a draft for each channel and thread.

import { chip } from "./controls.js";
import { h } from "./dom.js";
import { act, store } from "./store.js";

const drafts = new Map();
const HALF_TYPED_NAME = /(?<=^|\s)@[\w-]*$/;

export function composer(channel, thread) {
  const key = `${store.screen.me.id} ${channel.id} ${thread ?? ""}`;
  if (!drafts.has(key)) drafts.set(key, { text: "", files: [], table: "", active: 0 });
  const draft = drafts.get(key);
  const change = (changes) => {
    Object.assign(draft, changes);
    store.draw();
  };
  const names = suggestions(draft);
  const complete = (name) => change({ text: draft.text.replace(HALF_TYPED_NAME, `${name} `) });
  const isEmpty = !draft.text.trim() && !draft.files.length && !draft.table;

  async function send(event) {
    event.preventDefault();
    if (isEmpty) return;
    const { text, files, table } = draft;
    event.target.closest(".pane").querySelector(".scroller").scrolledUp = false;
    change({ text: "", files: [], table: "" });
    if (await act({ act: "send", channel: channel.id, thread, text, files, table })) return;
    change({ text: text + draft.text, files: [...files, ...draft.files], table: draft.table || table });
  }

  // A message holds one table, so a second is pasted as text.
  function onpaste(event) {
    if (draft.table || !holdsTable(event.clipboardData)) return;
    event.preventDefault();
    change({ table: event.clipboardData.getData("text/plain") });
  }

  function onkeydown(event) {
    const step = { ArrowDown: 1, ArrowUp: names.length - 1 }[event.key];
    if (event.isComposing || event.shiftKey) return;
    if (!names.length) return event.key === "Enter" ? send(event) : undefined;
    if (step !== undefined) change({ active: (draft.active + step) % names.length });
    else if (event.key === "Enter" || event.key === "Tab") complete(names[draft.active]);
    else if (event.key === "Escape") change({ dismissed: true });
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  function attach({ target }) {
    change({ files: [...draft.files, ...target.files] });
    target.value = "";
  }

  const label = thread ? "Reply…" : `Message ${channel.direct ? "" : "#"}${channel.name}`;
  const optionId = (index) => `name-${thread ? "thread" : "channel"}-${index}`;
  const option = (name, index) => {
    const onmousedown = (event) => {
      event.preventDefault();
      complete(name);
    };
    return h("li", { id: optionId(index), role: "option", "aria-selected": `${index === draft.active}`, onmousedown }, name);
  };
  return h(
    "form.composer",
    { key, onsubmit: send },
    names.length > 0 && h("ul.suggestions", { role: "listbox", "aria-label": "People" }, names.map(option)),
    h("textarea", {
      value: draft.text,
      rows: 1,
      placeholder: label,
      "aria-label": label,
      "aria-activedescendant": names.length > 0 && optionId(draft.active),
      oninput: ({ target }) => change({ text: target.value, active: 0, dismissed: false }),
      onkeydown,
      onpaste,
    }),
    draft.table && h("pre.pasted", { "aria-label": "Pasted table" }, draft.table),
    h(
      "div.row",
      {},
      h("label.attach", { title: "Attach files" }, "+",
        h("input.unseen", { type: "file", multiple: true, "aria-label": "Attach files", onchange: attach })),
      draft.files.map((file) => chip(file.name, () => change({ files: draft.files.filter((each) => each !== file) }))),
      draft.table && chip("Table", () => change({ table: "" })),
      h("small", {}, !draft.files.length && !draft.table &&
        (thread ? "@Cord sends a note or a follow-up" : "/cord <goal>, or mention @Cord")),
      h("button.button.primary", { key: "send", disabled: isEmpty }, "Send"),
    ),
  );
}

// Cells from a spreadsheet or a web page, or lines that tabs divide evenly and do not merely indent.
function holdsTable(clipboard) {
  const lines = clipboard.getData("text/plain").split(/\r?\n/).filter(Boolean);
  if (!lines.some((line) => /\S\t/.test(line))) return false;
  const widths = new Set(lines.map((line) => line.split("\t").length));
  return clipboard.getData("text/html").includes("<table") || (lines.length > 1 && widths.size === 1);
}

function suggestions({ text, dismissed }) {
  const typed = text.match(HALF_TYPED_NAME)?.[0].toLowerCase();
  const names = Object.values(store.screen.names).map((name) => `@${name}`);
  if (!typed || dismissed || names.some((name) => name.toLowerCase() === typed)) return [];
  return names.filter((name) => name.toLowerCase().startsWith(typed));
}
