// Block Kit's buttons, menus and inputs.

import { h } from "./dom.js";
import { act, set, store } from "./store.js";
import { isWebAddress, text, words } from "./text.js";

const INPUT_TYPES = {
  plain_text_input: "text",
  number_input: "number",
  email_text_input: "email",
  url_text_input: "url",
  datepicker: "date",
  timepicker: "time",
};

export const picture = (image) => h("span.picture", { role: "img", "aria-label": image.alt_text }, "🖼️");

export function control(element, block, surface) {
  if (element.type === "image") return picture(element);
  const key = `${surface.view ?? surface.ts} ${block.block_id} ${element.action_id}`;
  const use = (given = {}) => {
    const where = { view: surface.view, ts: surface.ts, block: block.block_id, action: element.action_id };
    const send = () => act({ act: "use", ...where, ...given });
    if (element.confirm) set({ confirm: { ...element.confirm, then: send } });
    else send();
  };
  const field = {
    element,
    key,
    use,
    value: surface.values[block.block_id]?.[element.action_id],
    label: words(block.label ?? element.placeholder) || "Choose",
    required: block.type === "input" && !block.optional && surface.submit != null,
  };
  if (element.type === "button") return button(field);
  if (element.type === "overflow") return overflow(field);
  if (element.type === "file_input") return files(field);
  if (element.type.startsWith("multi_")) return multiSelect(field);
  if (element.type.endsWith("_select")) return select(field);
  return element.type in INPUT_TYPES ? input(field) : boxes(field);
}

function button({ element, use }) {
  const onclick = () => {
    if (isWebAddress(element.url)) window.open(element.url, "_blank", "noreferrer");
    use({ button: { label: element.text.text, value: element.value, style: element.style } });
  };
  const props = { type: "button", class: element.style, "aria-label": element.accessibility_label, onclick };
  return h("button.button", props, text(element.text));
}

function choices(element) {
  const { people, channels, bot } = store.screen;
  if (element.type.includes("users")) return [...people, { id: bot, name: "Cord" }].map(({ id, name }) => [id, name]);
  if (/channels|conversations/.test(element.type)) {
    const kindOf = (channel) => (channel.direct ? "im" : channel.private ? "private" : "public");
    const kinds = element.type === "conversations_select" ? element.filter?.include : ["public"];
    const offered = channels.filter((each) => !kinds || kinds.includes(kindOf(each)));
    return offered.map((each) => [each.id, each.direct ? each.name : `#${each.name}`]);
  }
  return (element.option_groups ?? [element]).flatMap((group) =>
    group.options.map((option) => [option.value, words(option.text)]),
  );
}

const idOf = (value) => value?.value ?? value ?? "";

function menu(props, placeholder, offered, chosen) {
  return h(
    "select",
    props,
    h("option", { value: "", selected: !chosen, hidden: true }, placeholder),
    offered.map(([value, label]) => h("option", { key: value, value, selected: value === chosen }, label)),
  );
}

function select({ element, key, use, value, label, required }) {
  const props = { key, required, "aria-label": label, onchange: ({ target }) => use({ value: target.value }) };
  return menu(props, words(element.placeholder) || "Select an item", choices(element), idOf(value));
}

// For menus that act on a choice and keep none.
const taking = (then) => ({ target }) => {
  const { value } = target;
  target.value = "";
  then(value);
};

function overflow({ element, use }) {
  const props = { class: "overflow", "aria-label": "More options", onchange: taking((value) => use({ value })) };
  return menu(props, "⋯", choices(element));
}

function multiSelect({ element, key, use, value, label }) {
  const chosen = value.map(idOf);
  const offered = choices(element);
  const without = (id) => use({ value: chosen.filter((each) => each !== id) });
  return h(
    "div.multi",
    { key },
    offered.filter(([id]) => chosen.includes(id)).map(([id, name]) => chip(name, () => without(id))),
    menu(
      { "aria-label": label, onchange: taking((id) => use({ value: [...chosen, id] })) },
      words(element.placeholder) || "Select items",
      offered.filter(([id]) => !chosen.includes(id)),
    ),
  );
}

export function chip(name, onclick) {
  return h("button.chip", { type: "button", "aria-label": `Remove ${name}`, onclick }, `${name} ✕`);
}

function boxes({ element, key, use, value, label }) {
  const several = element.type === "checkboxes";
  const chosen = [value].flat().map(idOf);
  const onchange = ({ currentTarget }) => {
    const ticked = [...currentTarget.querySelectorAll(":checked")].map((box) => box.value);
    use({ value: several ? ticked : ticked[0] });
  };
  const box = (option) =>
    h(
      "label",
      { key: option.value },
      h("input", {
        type: several ? "checkbox" : "radio",
        name: key,
        value: option.value,
        checked: chosen.includes(option.value),
      }),
      h("span", {}, text(option.text), option.description && h("small", {}, text(option.description))),
    );
  const props = { key, role: several ? "group" : "radiogroup", "aria-label": label, onchange };
  return h("div.boxes", props, element.options.map(box));
}

function input({ element, key, use, value, label, required }) {
  return h(element.multiline ? "textarea.field" : "input.field", {
    key,
    required,
    type: !element.multiline && INPUT_TYPES[element.type],
    initial: value,
    placeholder: words(element.placeholder) || "Write something",
    "aria-label": label,
    autofocus: element.focus_on_load,
    minlength: element.min_length,
    min: element.min_value,
    max: element.max_value,
    step: element.is_decimal_allowed && "any",
    onchange: ({ target }) => use({ value: target.value }),
  });
}

function files({ element, key, use, label }) {
  return h("input", {
    key,
    type: "file",
    multiple: element.max_files !== 1,
    accept: element.filetypes?.map((type) => `.${type}`).join(","),
    "aria-label": label,
    onchange: ({ target }) => use({ files: [...target.files] }),
  });
}
