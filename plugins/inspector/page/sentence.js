// A span of a trace, in words.

import { chip, h } from "./dom.js";
import { linkTo } from "./session.js";

export const sentence = (span, cause) => h("span.sentence", cause && cause.type !== "run" && h("span.dim", "so "), words(span));

function words({ type, kind, name, phase, key, skipped, effects = [] }) {
  const entity = key ? h("a.key", { href: linkTo("entities", { key }) }, key) : "an entity";
  if (skipped && effects.length === 0) return [chip("system", name), h("span.dim", { title: "It ignored the event, or kept it for later" }, " was told, and did not run")];
  if (type === "run") return [chip("system", name), skipped ? " was told" : " ran"];
  if (type === "handoff") return [chip("system", name), " was told, to handle it later"];
  if (type === "update") return [chip("computed", name), " was brought up to date"];
  if (type === "write") return ["wrote ", chip("component", name)];
  if (type === "change") return change(name, entity);
  const sender = chip(kind, name);
  if (kind === "stream" && name === "entity") return [entity, { added: " was born", removing: " was about to end" }[phase] ?? " ended"];
  if (!phase || kind === "stream") return [sender, kind === "computed" ? " changed" : " fired", key && [" for ", entity]];
  if (phase === "changed") return [sender, " was set on ", entity];
  const verbs = kind === "component" ? { added: "gained", removing: "was about to lose", removed: "lost" }
    : { added: "joined", removing: "was about to leave", removed: "left" };
  return [entity, ` ${verbs[phase] ?? "had an event of"} `, sender];
}

// change words a name such as "edit +Position -Stunned".
function change(name, entity) {
  const [action, ...terms] = name.trim().split(/ (?=[+-])/);
  const list = (sign) => terms.filter((term) => term[0] === sign).map((term) => [chip("component", term.slice(1)), " "]);
  const [set, removed] = [list("+"), list("-")];
  if (action === "spawn") return ["spawned ", entity, set.length > 0 && [" with ", set]];
  if (action === "destroy") return ["destroyed ", entity];
  return [set.length > 0 && ["set ", set], set.length > 0 && removed.length > 0 && "and ", removed.length > 0 && ["removed ", removed],
    removed.length > 0 ? "from " : "on ", entity];
}
