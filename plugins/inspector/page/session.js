// Where the user is, and the way to the API. The place is kept in the URL's
// fragment, so that Back works and any view can be linked to.

export const place = () => new URLSearchParams(location.hash.slice(1));

// link returns the present place with some parameters changed. Null drops one.
export function link(changes, from = place()) {
  for (const [name, value] of Object.entries(changes)) {
    from.delete(name);
    for (const each of [value ?? []].flat()) from.append(name, each);
  }
  return `#${from}`;
}

// linkTo returns the place of a panel in the present room, with only these parameters.
export const linkTo = (panel, parameters) => link({ room: place().get("room"), panel, ...parameters }, new URLSearchParams());

export function go(changes) {
  location.hash = link(changes);
}

const patience = 7000; // ms; the server gives up on a room sooner
export const silence = "The program does not answer. Trying again…";

export async function call(method, path, parameters = {}, body = undefined) {
  const query = link({ room: place().get("room"), ...parameters }, new URLSearchParams()).slice(1);
  // The page's own URL may hold a password, which fetch refuses.
  const url = new URL(`api/${path}?${query}`, location.origin + location.pathname);
  let response, answer;
  try {
    response = await fetch(url, { method, body: JSON.stringify(body), signal: AbortSignal.timeout(patience) });
    answer = await response.json();
  } catch {
    throw new Error(silence);
  }
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

export const get = (path, parameters) => call("GET", path, parameters);

// explain turns the refusal of one part of a panel into data, so that the rest is still drawn.
export function explain(error) {
  if (![400, 404, 422].includes(error.status)) throw error;
  return { problem: error.message };
}

// world is the id of the world that is on the screen. Changes are for that one alone.
export const world = { id: undefined };
const underWay = new Set();

// act makes a change, tells the user what came of it, and has the page catch up.
export async function act(method, path, parameters, body) {
  const request = JSON.stringify([method, path, parameters, body]);
  if (underWay.has(request) && path !== "step") return;
  underWay.add(request);
  notify();
  try {
    const { note, key } = await call(method, path, { ...parameters, world: world.id }, body);
    notify(note, "note");
    if (key && place().get("panel") === "entities") go({ key });
  } catch (error) {
    if (error.status) notify(error.message);
    else notify("The program did not answer, so the change may or may not have been made.", "unanswered");
  }
  underWay.delete(request);
  dispatchEvent(new Event("stale"));
}

// notify shows a message until it is clicked. With none, it takes the last away.
export function notify(message, kind = "") {
  const notice = document.getElementById("notice");
  Object.assign(notice, { hidden: !message, textContent: message ?? "", className: kind, onclick: () => notify() });
}

// redraw shows the data that the page has again, after a change of view.
export const redraw = () => dispatchEvent(new Event("redraw"));
