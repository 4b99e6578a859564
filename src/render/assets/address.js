// Keeps a view in the address, so that it can be shared.

/**
 * @template {Record<string, string | boolean>} State
 * @param {State} defaults
 * @returns {State} the defaults, with whatever the address says otherwise
 */
export function readAddress(defaults) {
    const given = new URLSearchParams(location.hash.slice(1));
    const entries = Object.entries(defaults).map(([name, fallback]) => {
        const value = given.get(name);
        return [name, value === null ? fallback : typeof fallback === "boolean" ? value === "true" : value];
    });
    return Object.fromEntries(entries);
}

/**
 * @template {Record<string, string | boolean>} State
 * @param {State} state
 * @param {State} defaults
 * @returns {string} the fragment that holds what differs from the defaults
 */
export function addressOf(state, defaults) {
    const changed = Object.entries(state).filter(([name, value]) => value !== defaults[name]);
    return `#${new URLSearchParams(changed.map(([name, value]) => [name, String(value)]))}`;
}
