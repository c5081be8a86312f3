// Formatted text, mentions and dates, from the trees that the server made.

import { h } from "./dom.js";
import { go, set, store } from "./store.js";

const TAGS = new Set(
  "p br hr strong em s code pre blockquote ul ol li h1 h2 h3 h4 h5 h6 thead tbody tr th td".split(" "),
);
const DAY = 86400;

export const text = (object) => object && rich(object.nodes);
export const words = (object) => (object ? object.nodes.map(flatten).join("") : "");
const flatten = (node) => (typeof node === "string" ? node : node[2].map(flatten).join(""));

export function rich(nodes) {
  return nodes.map((node) => {
    if (typeof node === "string") return node.split("\n\n").map((part, at) => [at > 0 && h("span.gap"), part]);
    const [tag, attributes, children] = node;
    if (tag === "mention") return mention(attributes.id);
    if (tag === "date") return date(Number(attributes.at), attributes.format) ?? children;
    if (tag === "a") return link(attributes.href, rich(children));
    if (tag === "pre") return h("pre", {}, children.map((each) => (Array.isArray(each) ? rich([each]) : each)));
    if (tag === "table") return table(rich(children));
    return h(TAGS.has(tag) ? tag : "span", { start: attributes.start, class: attributes.class }, rich(children));
  });
}

export const table = (rows) => h("div.table", { tabindex: 0 }, h("table", {}, rows));
export const isWebAddress = (href) => /^(https?:|mailto:)/i.test(href);

export function link(href, label) {
  if (!isWebAddress(href)) return label;
  return h("a", { href, title: href, target: "_blank", rel: "noreferrer", onclick: followPermalink }, label);
}

// A link to one of this workspace's messages opens in place, for the same person.
function followPermalink(event) {
  const { hostname, port, pathname } = event.currentTarget;
  const [, channel, seconds, micros] = pathname.match(/^\/archives\/(\w+)(?:\/p(\d+)(\d{6}))?$/) ?? [];
  if (!channel || !(port === location.port || hostname === "sandbox.slack.com")) return;
  event.preventDefault();
  if (store.screen.channels.some((each) => each.id === channel)) {
    go({ channel, thread: seconds && `${seconds}.${micros}`, home: null });
  } else set({ toast: { text: "That is in a conversation you cannot see.", error: true } });
}

export function mention(id) {
  const { names, channels, mine } = store.screen;
  const channel = channels.find((each) => each.id === id);
  const label = channel ? `#${channel.name}` : /^[CD]/.test(id) ? "🔒 private channel" : `@${names[id] ?? id}`;
  return h("span.mention", { class: (mine.includes(id) || mine.includes(`@${id}`)) && "mine" }, label);
}

export function format(seconds, options, locale = "en-US") {
  return new Date(seconds * 1000).toLocaleString(locale, { timeZone: store.screen.me.tz ?? "UTC", ...options });
}

export const clockTime = (seconds) => format(seconds, { timeStyle: "short" });
export const dayOf = (seconds) => format(seconds, { year: "numeric", month: "2-digit", day: "2-digit" }, "sv");

export function nearDay(seconds) {
  const days = (Date.parse(dayOf(seconds)) - Date.parse(dayOf(store.screen.now))) / 1000 / DAY;
  return ["yesterday", "today", "tomorrow"][days + 1];
}

function ago(seconds) {
  const away = seconds - store.screen.now;
  const units = [["day", DAY], ["hour", 3600], ["minute", 60]];
  const [unit, size] = units.find(([, each]) => Math.abs(away) >= each) ?? ["second", 1];
  return new Intl.RelativeTimeFormat("en").format(Math.round(away / size), unit);
}

// Nothing if the format has a token that Slack does not know, so that the fallback text shows.
export function date(seconds, pattern) {
  if (Number.isNaN(new Date(seconds * 1000).getTime())) return null;
  const tokens = {
    date_num: dayOf(seconds),
    date: format(seconds, { dateStyle: "long" }),
    date_short: format(seconds, { dateStyle: "medium" }),
    date_long: format(seconds, { dateStyle: "full" }),
    time: clockTime(seconds),
    time_secs: format(seconds, { timeStyle: "medium" }),
    ago: ago(seconds),
  };
  for (const name of ["date", "date_short", "date_long"]) tokens[`${name}_pretty`] = nearDay(seconds) ?? tokens[name];
  if ([...pattern.matchAll(/\{(\w+)\}/g)].some(([, name]) => !Object.hasOwn(tokens, name))) return null;
  return pattern.replace(/\{(\w+)\}/g, (_, name) => tokens[name]);
}
