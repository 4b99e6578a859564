// Light or dark: the system's choice, until the reader makes another.

const systemIsDark = window.matchMedia("(prefers-color-scheme: dark)");

/** @type {(() => void)[]} */
const themeListeners = [];

/** @returns {"light" | "dark"} */
export function currentTheme() {
    return document.documentElement.getAttribute("data-theme") === "dark" ? "dark" : "light";
}

/** @param {boolean} dark */
function setDark(dark) {
    document.documentElement.setAttribute("data-theme", dark ? "dark" : "light");
    themeListeners.forEach(listener => listener());
}

export function toggleTheme() {
    setDark(currentTheme() === "light");
}

/** @param {() => void} listener */
export function onThemeChange(listener) {
    themeListeners.push(listener);
}

/**
 * A colour of the style sheet, for drawing on a canvas.
 * @param {string} name
 * @returns {string}
 */
export function themeColor(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

setDark(systemIsDark.matches);
systemIsDark.addEventListener("change", () => setDark(systemIsDark.matches));
