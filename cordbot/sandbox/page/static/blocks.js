// Block Kit's blocks, for messages, forms and App Home.

import { control, picture } from "./controls.js";
import { h } from "./dom.js";
import { date, link, mention, table, text } from "./text.js";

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
  table: tableBlock,
};

export function blocks(surface) {
  return surface.blocks.map((block) =>
    h(`div.block.${block.type}-block`, { key: block.type === "input" && block.block_id },
      BLOCKS[block.type](block, surface)),
  );
}

function tableBlock({ rows, column_settings: columns }) {
  const cell = (tag) => (content, at) => {
    const { align, is_wrapped: isWrapped } = columns?.[at] ?? {};
    return h(isWrapped ? tag : `${tag}.unwrapped`, { class: align }, content && richText(content));
  };
  return table(rows.map((row, at) => h("tr", {}, row.map(cell(at ? "td" : "th")))));
}

const CONTAINERS = { rich_text_quote: "blockquote", rich_text_preformatted: "pre" };
const STYLES = { bold: "strong", italic: "em", strike: "s", underline: "u", code: "code" };
const MARKER_KINDS = 3;

function richText(part) {
  if (!part.elements) return styled(part);
  const drawn = part.type === "rich_text_list"
    ? list(part)
    : h(`${CONTAINERS[part.type] ?? "div"}.words`, {}, part.elements.map(richText));
  return part.border && part.type !== "rich_text_quote" ? h("blockquote", {}, drawn) : drawn;
}

// Slack nests no lists: each stands alone, with its depth and the count of the items before it.
function list({ style, indent = 0, offset = 0, elements }) {
  const props = {
    class: `depth-${indent % MARKER_KINDS}`,
    start: style === "ordered" && offset + 1,
    after: (node) => node.style.setProperty("--indent", indent),
  };
  return h(style === "ordered" ? "ol" : "ul", props, elements.map((each) => h("li", {}, richText(each))));
}

function styled(part) {
  const wrap = (inner, [style, tag]) => (part.style?.[style] ? h(tag, {}, inner) : inner);
  return Object.entries(STYLES).reduce(wrap, inline(part));
}

function inline(part) {
  const mentioned = part.user_id ?? part.usergroup_id ?? part.channel_id ?? part.range;
  if (mentioned) return mention(mentioned);
  if (part.nodes) return text(part);
  if (part.type === "date") return date(part.timestamp, part.format) ?? part.fallback;
  return part.url ? link(part.url, part.text || part.url) : (part.text ?? part.value);
}
