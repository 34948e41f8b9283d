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

export async function call(method, path, parameters = {}, body = undefined) {
  const query = link({ room: place().get("room"), ...parameters }, new URLSearchParams()).slice(1);
  // The page's own URL may hold a password, which fetch refuses.
  const url = new URL(`api/${path}?${query}`, location.origin + location.pathname);
  const response = await fetch(url, { method, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The program does not answer. Trying again…");
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

export const get = (path, parameters) => call("GET", path, parameters);

// act makes a change, tells the user if it fails, and has the page catch up.
export async function act(method, path, parameters, body) {
  const notice = document.getElementById("notice");
  notice.hidden = true;
  notice.onclick = () => (notice.hidden = true);
  try {
    await call(method, path, parameters, body);
  } catch (error) {
    notice.textContent = error.message;
    notice.hidden = false;
  }
  dispatchEvent(new Event("stale"));
}

// redraw shows the data that the page has again, after a change of view.
export const redraw = () => dispatchEvent(new Event("redraw"));
