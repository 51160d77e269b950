// Elements. Every string becomes a text node, so no name from a file can turn into markup.

/** @typedef {Node | string | number | null | undefined | false | any[]} Child */

/** @param {Child[]} children @returns {(Node | string)[]} */
const present = (children) =>
  /** @type {any[]} */ (children)
    .flat(9)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : String(child)));

/**
 * @param {string} tag With classes, as in "p.note".
 * @param {Record<string, any>} properties
 * @param {Child[]} children
 */
export function element(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const made = document.createElement(name);
  made.classList.add(...classes);
  made.append(...present(children));
  return Object.assign(made, properties);
}

/**
 * Children that are there already stay in place, and so keep the focus.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  const wanted = present(children);
  const kept = wanted.findIndex((child, at) => child !== parent.childNodes[at]);
  const first = kept < 0 ? wanted.length : kept;
  [...parent.childNodes].slice(first).forEach((child) => child.remove());
  parent.append(...wanted.slice(first));
}

/** @param {Child} title @param {Child[]} children */
export const card = (title, ...children) =>
  element("section.card", {}, element("h2", {}, title), children);

/** @param {Child} title @param {Child[]} children */
export const wideCard = (title, ...children) =>
  element("section.card.wide", {}, element("h2", {}, title), children);

/** @param {Child[]} children */
export const faint = (...children) => element("p.faint", {}, children);

/** @param {Child[]} children */
export const note = (...children) => element("p.note", { role: "status" }, children);

/** @param {string} text */
export const code = (text) => element("code", {}, text);

/** @param {number} index */
export const colour = (index) => `var(--series-${index % 6})`;

/**
 * @param {string[]} headings One that starts with # is over numbers.
 * @param {Child[][]} rows
 */
export function table(headings, rows) {
  /** @type {(tag: string, cells: Child[]) => HTMLElement} */
  const line = (tag, cells) =>
    element(
      "tr",
      {},
      cells.map((cell, at) =>
        element(headings[at].startsWith("#") ? `${tag}.number` : tag, {}, cell),
      ),
    );
  const head = element(
    "thead",
    {},
    line(
      "th",
      headings.map((heading) => heading.replace(/^#/, "")),
    ),
  );
  return element(
    "div.scroll",
    { tabIndex: 0 },
    element(
      "table",
      {},
      head,
      element(
        "tbody",
        {},
        rows.map((row) => line("td", row)),
      ),
    ),
  );
}

/** @param {[string, string][]} entries Each a colour and its meaning. */
export const legend = (entries) =>
  element(
    "div.legend",
    {},
    entries.map(([shade, text]) =>
      element("span", {}, element("i", { style: `background: ${shade}` }), text),
    ),
  );

/**
 * Parts side by side, with their legend.
 * @param {{label: string, amount: number}[]} parts
 * @param {number} whole What the full width stands for.
 * @param {number} [limit] Gets a mark.
 */
export function bar(parts, whole, limit) {
  const pieces = parts.map(({ label, amount }, at) =>
    element("span", {
      title: label,
      style: `width: ${(100 * amount) / whole}%; background: ${colour(at)}`,
    }),
  );
  const mark =
    limit !== undefined && element("b", { style: `left: calc(${(100 * limit) / whole}% - 2px)` });
  return [
    element("div.bar", { ariaHidden: "true" }, pieces, mark),
    legend(parts.map(({ label }, at) => [colour(at), label])),
  ];
}

/** @typedef {[value: string, text: string, group?: string]} Choice */

/**
 * @param {string} label
 * @param {Choice[]} choices
 * @param {string} value
 * @param {(value: string) => void} onChange
 */
export function choice(label, choices, value, onChange) {
  const select = /** @type {HTMLSelectElement} */ (
    element("select", { name: label, ariaLabel: label })
  );
  for (const [group, members] of grouped(choices, (each) => each[2] ?? "")) {
    const options = members.map(([own, text]) => element("option", { value: own }, text));
    select.append(...(group ? [element("optgroup", { label: group }, options)] : options));
  }
  select.value = value;
  select.onchange = () => onChange(select.value);
  return element("label", {}, label, select);
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} keyOf
 */
export function grouped(items, keyOf) {
  /** @type {Map<string, T[]>} */
  const groups = new Map();
  for (const item of items) {
    groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  }
  return groups;
}
