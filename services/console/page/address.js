// The part of the page's address after `#`: `/VIEW/ID?PARAMETERS`.

function parts() {
  const [path, query] = location.hash.slice(2).split("?");
  return { path, parameters: new URLSearchParams(query) };
}

export function currentView() {
  const [view, id = ""] = parts().path.split("/");
  try {
    return { view, id: decodeURIComponent(id) };
  } catch {
    return { view, id };
  }
}

/**
 * @param {string} view
 * @param {string} id
 * @param {Record<string, string>} [parameters]
 */
export function addressOf(view, id, parameters) {
  const query = `${new URLSearchParams(parameters)}`;
  return `#/${view}${id && `/${encodeURIComponent(id)}`}${query && `?${query}`}`;
}

/**
 * Empty if it is not set.
 * @param {string} name
 */
export function parameter(name) {
  return parts().parameters.get(name) ?? "";
}

/**
 * Keeps a choice in the address, without a step in the browser's history. Empty removes it.
 * @param {string} name
 * @param {string} value
 */
export function setParameter(name, value) {
  const [{ view, id }, { parameters }] = [currentView(), parts()];
  if (parameter(name) === value) return;
  if (value) parameters.set(name, value);
  else parameters.delete(name);
  history.replaceState(null, "", addressOf(view, id, Object.fromEntries(parameters)));
}
