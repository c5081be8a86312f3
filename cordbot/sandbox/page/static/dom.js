// Draws a description of the page by changing only what differs, so focus, typing and scrolling survive.
// Strings become text nodes: nothing here can turn text into markup.

const PROPERTIES = new Set(["value", "checked", "selected"]);
const drawn = new WeakMap();

export function h(name, props, ...children) {
  const [tag, ...classes] = name.split(".");
  const all = [...classes, props?.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: all || null }, children };
}

export function patch(parent, children) {
  const spare = Map.groupBy(parent.childNodes, (node) => identity(drawn.get(node) ?? ""));
  const wanted = children.flat(Infinity).filter((child) => child || child === 0);
  const nodes = wanted.map(
    (child) =>
      spare.get(identity(child))?.shift() ??
      (child.tag ? document.createElement(child.tag) : document.createTextNode("")),
  );
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  nodes.forEach((node, index) => {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    update(node, wanted[index]);
  });
}

const identity = (child) => (child.tag ? `${child.tag} ${child.props.key ?? ""}` : "");

function update(node, child) {
  if (!child.tag) {
    if (node.data !== String(child)) node.data = child;
    return;
  }
  const before = drawn.get(node)?.props ?? {};
  drawn.set(node, child);
  for (const name of Object.keys({ ...before, ...child.props })) {
    const value = child.props[name];
    if (name === "key" || name === "after") continue;
    if (name.startsWith("on")) node[name] = value || null;
    else if (name === "initial") node.defaultValue = value ?? ""; // Shown until the person types.
    else if (PROPERTIES.has(name)) {
      if (value !== before[name] && node[name] !== value) node[name] = value ?? "";
    } else if (value === before[name]) continue;
    else if (value === false || value == null) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  if (child.tag !== "textarea") patch(node, child.children);
  child.props.after?.(node);
}

// A scrolling list that follows new content, unless the reader has scrolled up.
export function followsEnd() {
  return {
    onscroll: ({ currentTarget: list }) => {
      list.scrolledUp = list.scrollHeight - list.scrollTop - list.clientHeight > 40;
    },
    after: (list) =>
      queueMicrotask(() => {
        if (!list.scrolledUp) list.scrollTop = list.scrollHeight;
      }),
  };
}
