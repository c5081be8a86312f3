// The frame: the demo's bar, the sidebar, the conversation and the thread.

import { blocks } from "./blocks.js";
import { composer } from "./composer.js";
import { confirmation, modal, rewording, toast } from "./dialogs.js";
import { followsEnd, h, patch } from "./dom.js";
import { avatar, badge, messageList, repliesTo } from "./messages.js";
import { act, arrive, go, place, set, store } from "./store.js";
import { format } from "./text.js";

const JUMPS = { "+1 hour": 3600, "+1 day": 86400, "+1 week": 7 * 86400 };
const app = document.getElementById("app");
const hasRoomForThread = matchMedia("(min-width: 1001px)");
const reported = new Set();

function topBar() {
  const { people, me, now } = store.screen;
  const person = ({ id, name, title, unread }) =>
    h("button.person", { title, "aria-pressed": `${id === me.id}`, onclick: () => go({ as: name }) },
      avatar(id), name, badge(unread));
  const jump = ([label, seconds]) => h("button", { onclick: () => act({ act: "advance", seconds }) }, label);
  const time = format(now, { weekday: "short", month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
  return h(
    "header.top",
    {},
    h("div.people", { role: "group", "aria-label": "You are" }, h("span", {}, "You are"), people.map(person)),
    h("div.clock", { role: "group", "aria-label": "Clock" }, h("time", {}, time), Object.entries(JUMPS).map(jump)),
  );
}

function sidebar(current) {
  const { channels, bot, examples, notice, scripted } = store.screen;
  const { home } = place();
  const entry = (label, isCurrent, to, unread) =>
    h("button", { "aria-current": isCurrent && "page", onclick: () => go({ thread: null, ...to }) }, label, badge(unread));
  const conversation = (channel) =>
    entry(
      [channel.direct ? avatar(bot) : sign(channel.private ? "🔒" : "#"), channel.name],
      !home && channel === current,
      { channel: channel.direct ? "dm" : channel.name, home: null },
      channel.messages.filter((message) => message.unread).length,
    );
  const example = (each) => h("button", { title: each.goal, onclick: () => run(each, current) }, sign("▸"), each.title);
  return h(
    "nav.sidebar",
    { class: store.menu && "open", "aria-label": "Workspace" },
    h("h1", {}, "Cord demo"),
    h("h2", {}, "Channels"),
    channels.filter((channel) => !channel.direct).map(conversation),
    h("h2", {}, "Direct messages"),
    channels.filter((channel) => channel.direct).map(conversation),
    entry([sign("⌂"), "App Home"], Boolean(home), { home: "1" }),
    h("h2", {}, "Try an example"),
    examples.map(example),
    h("p.notice", { class: !scripted && "live" }, notice),
  );
}

const sign = (character) => h("span.sign", { "aria-hidden": "true" }, character);

const isCords = (message) => message.user === store.screen.bot && !message.ephemeral;

async function run({ goal, hint, way, table, about }, current) {
  const source = store.screen.channels.find((each) => each.name === about);
  if (about && !source) return set({ toast: { text: `This person cannot see #${about}.` }, menu: false });
  const channel = way === "thread" && source ? source : current;
  const original = source?.messages[0].ts;
  const latest = channel.messages.findLast(isCords);
  const thread = way === "thread" ? (original ?? openThread(channel)?.ts ?? latest?.thread ?? latest?.ts) : null;
  if (way === "thread" && !thread) return set({ toast: { text: `${hint} Start a run first.` }, menu: false });
  go({ home: null, thread, ...(channel !== current && { channel: channel.name }) });
  store.opensAfter = !thread && hasRoomForThread.matches && (channel.messages.at(-1)?.ts ?? "0");
  const request = way === "forward" ? { act: "forward", ts: original } : { act: "send", thread, table };
  if (await act({ ...request, channel: channel.id, text: way === "command" ? `/cord ${goal}` : goal })) {
    set({ toast: { text: hint } });
  }
}

function paneHeader(title, ...rest) {
  const menu = { "aria-label": "Menu", "aria-expanded": `${store.menu}`, onclick: () => set({ menu: !store.menu }) };
  return h("header.pane-header", {}, h("button.icon.menu", menu, "☰"), h("h2", {}, title), rest);
}

function welcome(channel) {
  const { examples, bot, notice } = store.screen;
  const card = (each) =>
    h("button.example", { onclick: () => run(each, channel) }, h("strong", {}, each.title), h("small", {}, each.goal));
  return h(
    "div.welcome",
    {},
    avatar(bot),
    h("h3", {}, "Give Cord a goal"),
    h("p", {}, "Type ", h("code", {}, "/cord"), " and what you want done, or pick an example. This is the real bot in a ",
      "local stand-in for Slack: when it asks someone, become that person at the top and answer."),
    h("p.quiet", {}, notice),
    h("div.examples", {}, examples.filter((each) => each.way === "command").slice(0, 6).map(card)),
  );
}

function channelPane(channel, messages) {
  const title = channel.direct ? channel.name : `${channel.private ? "🔒" : "#"} ${channel.name}`;
  return h(
    "main.pane",
    {},
    paneHeader(title, !channel.direct && h("span.quiet", {}, `${channel.members} members`)),
    toast(),
    h("div.scroller.log", { key: channel.id, role: "log", "aria-label": "Messages", ...(messages.length && followsEnd()) },
      messages.length ? messageList(messages, channel, false) : welcome(channel)),
    composer(channel),
  );
}

function homePane() {
  const { home } = store.screen;
  const body = home ? blocks(home) : h("p.quiet", {}, "Cord has not published a Home tab for you.");
  return h("main.pane", {}, paneHeader("App Home"), toast(), h("div.scroller.home", { key: "home" }, body));
}

function threadPane(channel, root) {
  const replies = repliesTo(root, channel);
  const count = replies.filter((reply) => !reply.ephemeral).length;
  return h(
    "aside.pane.thread",
    { "aria-label": "Thread", onkeydown: ({ key }) => void (key === "Escape" && go({ thread: null })) },
    paneHeader("Thread", h("span.quiet", {}, `${channel.direct ? "" : "#"}${channel.name}`),
      h("button.icon", { "aria-label": "Close thread", onclick: () => go({ thread: null }) }, "✕")),
    store.toast?.error && toast(),
    h(
      "div.scroller",
      { key: root.ts, role: "log", "aria-label": "Replies", ...followsEnd() },
      messageList([root], channel, true),
      count > 0 && h("div.count", {}, count === 1 ? "1 reply" : `${count} replies`),
      messageList(replies, channel, true),
    ),
    composer(channel, root.ts),
  );
}

// The address may name a reply, as a permalink does.
function openThread({ messages }) {
  const named = messages.find((message) => message.ts === place().thread);
  return named?.thread ? messages.find((message) => message.ts === named.thread) : named;
}

function markRead(messages) {
  const mark = (message) => `${store.screen.me.id} ${message.ts}`;
  const fresh = messages.filter((message) => message.unread && !reported.has(mark(message)));
  for (const message of fresh) reported.add(mark(message));
  if (fresh.length) act({ act: "read", seen: fresh.map((message) => message.ts) });
}

let lastPlace = null;

// Whoever arrives in a thread is shown the reply that was linked to or that mentions them, however much has followed it.
function revealMention() {
  const mentioned = lastPlace !== location.hash &&
    (app.querySelector(".thread [data-linked]") ?? app.querySelector(".thread [data-unread]"));
  lastPlace = location.hash;
  if (!mentioned) return;
  mentioned.scrollIntoView();
  mentioned.parentElement.dispatchEvent(new Event("scroll"));
}

store.draw = () => {
  const { as, home, channel: name } = place();
  if (store.screen?.me.name !== as) return;
  const { channels } = store.screen;
  const channel = channels.find((each) => [each.id, each.direct ? "dm" : each.name].includes(name)) ?? channels[0];
  const messages = home ? [] : channel.messages.filter((message) => !message.thread || message.broadcast);
  const hasRun = (message) => [message, ...repliesTo(message, channel)].some(isCords);
  const card = store.opensAfter && messages.find((message) => message.ts > store.opensAfter && hasRun(message));
  if (card) return go({ thread: card.ts });
  const root = !home && openThread(channel);
  patch(app, [
    topBar(),
    h("div.workspace", { key: "workspace" }, sidebar(channel), home ? homePane() : channelPane(channel, messages),
      root && threadPane(channel, root)),
    modal(),
    confirmation(),
    rewording(),
  ]);
  revealMention();
  markRead([...messages, ...(root ? repliesTo(root, channel) : [])]);
};

window.addEventListener("popstate", arrive);
window.addEventListener("resize", store.draw);
arrive();
