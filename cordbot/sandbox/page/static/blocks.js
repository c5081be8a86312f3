// Block Kit's blocks, for messages, forms and App Home.

import { control, picture } from "./controls.js";
import { h } from "./dom.js";
import { link, mention, table, text } from "./text.js";

const BLOCKS = {
  section: (block, surface) => [
    h(
      "div.words",
      {},
      text(block.text),
      block.fields && h("div.fields", {}, block.fields.map((field) => h("div", {}, text(field)))),
    ),
    block.accessory && control(block.accessory, block, surface),
  ],
  context: (block) => block.elements.map((each) => (each.nodes ? h("span.words", {}, text(each)) : picture(each))),
  actions: (block, surface) => block.elements.map((element) => control(element, block, surface)),
  header: (block) => h("h3", {}, text(block.text)),
  divider: () => h("hr"),
  markdown: text,
  image: (block) => [picture(block), " ", text(block.title) ?? block.alt_text],
  input: (block, surface) => [
    h("div.label", {}, text(block.label), block.optional && h("span.quiet", {}, " (optional)")),
    control(block.element, block, surface),
    block.hint && h("small", {}, text(block.hint)),
    surface.errors?.[block.block_id] && h("small.error", { role: "alert" }, surface.errors[block.block_id]),
  ],
  rich_text: richText,
  table: (block) =>
    table(block.rows.map((row, at) => h("tr", {}, row.map((cell) => h(at ? "td" : "th", {}, richText(cell)))))),
};

export function blocks(surface) {
  return surface.blocks.map((block) =>
    h(`div.block.${block.type}-block`, { key: block.type === "input" && block.block_id },
      BLOCKS[block.type](block, surface)),
  );
}

const CONTAINERS = { rich_text_quote: "blockquote", rich_text_preformatted: "pre" };
const STYLES = { bold: "strong", italic: "em", strike: "s", code: "code" };

function richText(part) {
  if (part.type === "rich_text_list") {
    return h(part.style === "ordered" ? "ol" : "ul", {}, part.elements.map((each) => h("li", {}, richText(each))));
  }
  if (part.elements) return h(`${CONTAINERS[part.type] ?? "div"}.words`, {}, part.elements.map(richText));
  const mentioned = part.user_id ?? part.usergroup_id ?? part.channel_id ?? part.range;
  if (mentioned) return mention(mentioned);
  const shown = part.nodes ? text(part) : part.url ? link(part.url, part.text ?? part.url) : (part.text ?? part.fallback);
  return Object.entries(STYLES).reduce((inner, [style, tag]) => (part.style?.[style] ? h(tag, {}, inner) : inner), shown);
}
