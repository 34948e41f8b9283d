// A value as rows of text, or of boxes to edit it in.

import { field, h, short } from "./dom.js";
import { link, linkTo, place } from "./session.js";

export const digits = { all: false }; // whether floats are shown exactly
const longestInVector = 12;

// rows shows a part, and beneath it those that it has. Without edit, it is read-only.
export function rows(part, path = [], edit = undefined) {
  const within = (each) => [...path, each.name ?? ""];
  const cells = isVector(part) && part.parts.map((each) => control(each, within(each), edit));
  const inner = cells ? [] : (part.parts ?? []).map((each) => rows(each, within(each), edit));
  const bare = path.length === 0 && !cells && !part.text && !part.editable && !part.note;
  const id = path.at(-1) ?? "value";
  return bare ? inner : [
    h("div.part", { "data-id": `part ${id}` }, h("span.name", { title: id }, id),
      h("span.text", cells ? h("span.vector", cells) : control(part, path, edit), part.note && h("em", part.note)),
      h("small", { title: part.type }, isReference(part) ? h("a", { href: entityLink(part.text) }, "Key →") : short(part.type))),
    inner.length > 0 && h("div.nested", { "data-id": `within ${id}` }, inner),
  ];
}

// inline shows a part in running text.
export function inline(part) {
  if (isReference(part)) return h("a.key", { href: entityLink(part.text) }, part.text);
  const inner = part.parts?.map((each, i) => [i > 0 && ", ", each.name !== `${i}` && h("span.dim", `${each.name}: `), inline(each)]);
  return [inner ? ["{", inner, "}"] : h("code", { title: part.text, class: isNumber(part) && "word" }, textOf(part)), part.note && h("small", ` (${part.note})`)];
}

// glimpses shows an entity's components in brief. A line breaks only between words, so no number is cut.
export const glimpses = (components, chip) => h("div.glimpses", components.map((c) =>
  [chip("component", c.name), " ", c.text.split(" ").map((word) => [h("code", { class: word.length < 24 && "word" }, word), " "])]));

export const entityLink = (key) => (place().get("panel") === "entities" ? link({ key }) : linkTo("entities", { key }));

// textOf rounds a float, so that its exponent has room.
function textOf({ text = "", number }) {
  const x = Number(text);
  if (digits.all || text.length <= 8 || !Number.isFinite(x) || !number || !/[.e]/.test(text)) return text;
  return Math.abs(x) < 1e-3 || Math.abs(x) >= 1e6 ? Number(x.toPrecision(4)).toExponential() : `${Number(x.toPrecision(6))}`;
}

const isNumber = ({ number }) => number === true;

// A few numbers in a row, such as a position, lie side by side.
const isVector = ({ parts = [] }) => parts.length > 1 && parts.length <= 4 &&
  parts.every((each, i) => each.name === `${i}` && !each.note && isNumber(each) && textOf(each).length <= longestInVector && !digits.all);

const isReference = ({ type, text }) => /^core\.(Key$|Typed)/.test(type) && text && text !== "0-0-0";

function control(part, path, edit) {
  const { text = "", type, editable } = part;
  // A text box would drop the line breaks of what it was given.
  if (!edit || !editable || /[\r\n]/.test(text)) return text !== "" && h("code", { title: isNumber(part) && text }, textOf(part));
  const name = path.join(".");
  if (type === "bool") return h("input", { name, "data-id": "checkbox", "aria-label": name, type: "checkbox", checked: text === "true", onchange: ({ target }) => edit(path, `${target.checked}`) });
  return field({ name, "data-id": name, "aria-label": name, value: textOf(part), title: `${text}\nEnter or Tab sets it, and Escape gives up` }, (typed) => edit(path, typed));
}
