// Changes what is on the screen without taking anything from under the reader's hands.

/**
 * @param {Element} control
 * @returns {string}
 */
function controlName(control) {
    return `${control.getAttribute("aria-label") || control.textContent} ${control.getAttribute("title")}`;
}

/**
 * Gives `parent` these children. An old child stays if its successor looks the same, so a control
 * must act on what it shows, or on the state at the time of the click. What was open stays open,
 * and the keyboard's focus stays where it was.
 * @param {HTMLElement} parent
 * @param {HTMLElement[]} children
 */
export function refill(parent, children) {
    const controls = () => [...parent.querySelectorAll("button, select, summary, a")];
    const focused = /** @type {Element} */ (document.activeElement);
    const place = controls().indexOf(focused);
    const opened = new Set([...parent.querySelectorAll("details[open] > summary")].map(controlName));

    children.forEach((child, index) => {
        for (const summary of child.querySelectorAll("summary"))
            /** @type {Element} */ (summary.parentNode).toggleAttribute("open", opened.has(controlName(summary)));
        const old = parent.children[index];
        if (!old)
            parent.append(child);
        else if (!old.isEqualNode(child))
            old.replaceWith(child);
    });
    [...parent.children].slice(children.length).forEach(old => old.remove());

    if (place < 0 || focused.isConnected)
        return;
    const successor = controls().find(control => controlName(control) === controlName(focused)) ||
        controls()[place] || controls()[0];
    if (successor instanceof HTMLElement)
        successor.focus({ preventScroll: true });
}

/**
 * A click counts only if the press and the release meet the same element. But a reply can come
 * between them, and the press itself commits a filter that was being typed.
 * @param {() => void} update
 * @returns {() => void} which calls `update`, at once or when the click is over
 */
export function betweenClicks(update) {
    let [held, due] = [false, false];
    const release = () => {
        held = false;
        if (due)
            update();
        due = false;
    };
    document.addEventListener("mousedown", ({ button, target }) => {
        held = button === 0 && target instanceof Element && target.closest("button, a, summary, canvas") !== null;
    }, true);
    document.addEventListener("mouseup", () => setTimeout(release), true);
    for (const event of ["click", "dragend", "contextmenu", "blur"])
        window.addEventListener(event, release);
    return () => {
        due = held;
        if (!held)
            update();
    };
}

/** Menus are `details`, which by themselves close only from their own summary. */
export function closeMenusWhenLeft() {
    const openMenus = () => [...document.querySelectorAll("details.menu[open]")];
    document.addEventListener("click", event => {
        const summary = event.target instanceof Element && event.target.closest("summary");
        openMenus().filter(menu => !summary || !menu.contains(summary)).forEach(menu => menu.removeAttribute("open"));
    }, true);
    document.addEventListener("keydown", event => {
        for (const menu of event.key === "Escape" ? openMenus() : []) {
            event.preventDefault();
            menu.removeAttribute("open");
            /** @type {HTMLElement} */ (menu.firstChild).focus();
        }
    }, true);
}
