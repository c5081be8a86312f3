// Messages, and the list of them in a channel or a thread.

import { blocks } from "./blocks.js";
import { h } from "./dom.js";
import { act, go, place, set, store, url } from "./store.js";
import { clockTime, dayOf, format, link, nearDay, rich } from "./text.js";

const SAME_BREATH = 300;
const COLOURS = 6;
const COLOUR_NAMES = new Map([["good", "#2eb886"], ["warning", "#daa038"], ["danger", "#a30200"]]);

export function avatar(id) {
  const { bot, people, names } = store.screen;
  if (id === bot) return h("img.avatar", { src: "/static/cord.svg", alt: "" });
  const colour = (people.findIndex((person) => person.id === id) + COLOURS) % COLOURS;
  return h(`span.avatar.colour-${colour}`, { "aria-hidden": "true" }, names[id]?.[0].toUpperCase());
}

export function badge(count) {
  return count > 0 && h("span.badge", { role: "img", "aria-label": `${count} unread` }, count);
}

export const repliesTo = (root, channel) => channel.messages.filter((each) => each.thread === root.ts);

export function messageList(messages, channel, inThread) {
  return messages.map((message, index) => {
    const before = messages[index - 1];
    const newDay = !inThread && (!before || dayOf(before.ts) !== dayOf(message.ts));
    const replies = inThread ? [] : repliesTo(message, channel).filter((each) => !each.ephemeral);
    const follows = !newDay && before && !before.ephemeral && !message.ephemeral &&
      before.user === message.user && message.ts - before.ts < SAME_BREATH && inThread;
    return [newDay && day(message.ts), article(message, replies, follows, inThread)];
  });
}

function day(seconds) {
  const name = nearDay(seconds) ?? format(seconds, { weekday: "long", month: "long", day: "numeric" });
  return h("div.day", { key: dayOf(seconds) }, h("span", {}, name));
}

function article(message, replies, follows, inThread) {
  const { names } = store.screen;
  const body = message.deleted
    ? h("div.quiet", {}, "This message was deleted.")
    : [
        !follows && h(
          "header",
          {},
          h("strong", {}, names[message.user]),
          message.app && h("span.app", {}, "APP"),
          h("time", {}, clockTime(message.ts)),
          message.edited && h("small", {}, "(edited)"),
        ),
        h("div.body", {}, message.text.length > 0 && h("div.words", {}, rich(message.text)), blocks(message)),
        message.files.map(file),
        message.attachments.map(attachment),
      ];
  return h(
    "article.message",
    {
      key: message.ts,
      class: message.ephemeral ? "ephemeral" : follows && "follows",
      "data-unread": message.unread,
      "data-linked": Boolean(message.thread) && message.ts === place().thread,
      tabindex: -1,
      after: message.ephemeral ? revealOnce : null,
    },
    message.ephemeral && h("div.only-you", {}, "Only visible to you"),
    !follows && !message.deleted && avatar(message.user),
    h("div.content", { key: "content" }, body, replies.length > 0 && threadLink(message, replies)),
    !message.ephemeral && !message.deleted && tools(message, inThread),
  );
}

// A private reply says why a click did nothing, so it must not arrive out of sight.
function revealOnce(node) {
  if (!node.revealed) node.scrollIntoView({ block: "nearest" });
  node.revealed = true;
}

// A forward, a pasted table, a link's preview or an app's card.
function attachment(shown) {
  const { pretext, author, title, titleLink, text, fields, footer, colour, bare } = shown;
  const field = ({ title, value, short }) =>
    h("div.words", { class: !short && "long" }, h("div", {}, h("strong", {}, title)), rich(value));
  return [
    pretext.length > 0 && h("div.words", {}, rich(pretext)),
    h(
      "div.body",
      { class: !bare && "attachment", after: ({ style }) => (style.borderColor = COLOUR_NAMES.get(colour) ?? colour) },
      author && h("div", {}, h("strong", {}, author)),
      title.length > 0 && h("div.words", {}, h("strong", {}, link(titleLink, rich(title)))),
      text.length > 0 && h("div.words", {}, rich(text)),
      fields.length > 0 && h("div.fields", {}, fields.map(field)),
      blocks({ blocks: shown.blocks, values: {} }),
      shown.files.map(file),
      shown.attachments.map(attachment),
      footer.length > 0 && h("small", {}, rich(footer)),
    ),
  ];
}

function file({ id, name, size }) {
  const amount = size < 1024 ? `${size} bytes` : `${Math.round(size / 1024).toLocaleString("en")} KB`;
  return h("a.file", { href: url(`files/${id}`), download: name }, h("strong", {}, name), h("small", {}, amount));
}

function threadLink(root, replies) {
  return h(
    "button.replies",
    { onclick: () => go({ thread: root.ts }) },
    [...new Set(replies.map((reply) => reply.user))].slice(0, 4).map(avatar),
    h("strong", {}, replies.length === 1 ? "1 reply" : `${replies.length} replies`),
    badge(replies.filter((reply) => reply.unread).length),
    h("span.quiet", {}, `Last at ${clockTime(replies.at(-1).ts)}`),
  );
}

function tools(message, inThread) {
  const { me } = store.screen;
  const label = (words) => ({ nodes: [words] });
  const confirm = {
    title: label("Delete message"),
    text: label("This cannot be undone."),
    confirm: label("Delete"),
    deny: label("Cancel"),
    style: "danger",
    then: () => act({ act: "delete", ts: message.ts }),
  };
  return h(
    "div.tools",
    { key: "tools", role: "group", "aria-label": "Message actions" },
    !inThread && h("button", { onclick: () => go({ thread: message.thread ?? message.ts }) }, "Reply in thread"),
    h("button", { onclick: () => act({ act: "shortcut", ts: message.ts }) }, "Run with Cord"),
    h("button", { onclick: () => set({ rewording: { act: "forward", message, text: "" } }) }, "Forward"),
    me.id === message.user &&
      h("button", { onclick: () => set({ rewording: { act: "edit", message, text: message.typed } }) }, "Edit"),
    (me.admin || me.id === message.user) &&
      h("button", { "aria-label": "Delete message", onclick: () => set({ confirm }) }, "Delete"),
  );
}
