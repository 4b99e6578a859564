// Builds elements. Text goes in only as text nodes, so no name can ever become markup.

export const XHTML = "http://www.w3.org/1999/xhtml";

/**
 * Works inside an SVG document too.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} [attributes]
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, attributes = {}, ...children) {
    const made = document.createElementNS(XHTML, tag);
    for (const [name, value] of Object.entries(attributes))
        made.setAttribute(name, value);
    made.append(...children);
    return /** @type {HTMLElementTagNameMap[Tag]} */ (made);
}

/**
 * @param {string} label
 * @param {string} hint
 * @param {() => void} action
 * @returns {HTMLButtonElement}
 */
export function button(label, hint, action) {
    const made = element("button", { type: "button", title: hint }, label);
    made.addEventListener("click", action);
    return made;
}

/**
 * @param {HTMLElement} toggle
 * @param {boolean} pressed
 */
export function setPressed(toggle, pressed) {
    toggle.setAttribute("aria-pressed", String(pressed));
}

/**
 * A coloured square and what it stands for.
 * @param {string} color
 * @param {string} label
 * @returns {HTMLElement}
 */
export function legendEntry(color, label) {
    const swatch = element("i", { class: "swatch" });
    swatch.style.background = color;
    return element("span", {}, swatch, label);
}

/**
 * Sizes a canvas for the screen's pixel density and clears it.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width in CSS pixels, as is all that is drawn afterwards
 * @param {number} height
 * @returns {CanvasRenderingContext2D}
 */
export function freshContext(canvas, width, height) {
    const ratio = window.devicePixelRatio;
    if (canvas.width !== Math.round(width * ratio) || canvas.height !== Math.round(height * ratio)) {
        canvas.width = Math.round(width * ratio);
        canvas.height = Math.round(height * ratio);
    }
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    context.clearRect(0, 0, width, height);
    return context;
}

/**
 * Shows `box` beside a point of the window, on whichever side it fits.
 * @param {HTMLElement} box
 * @param {number} x
 * @param {number} y
 */
export function showNear(box, x, y) {
    const gap = 14;
    box.hidden = false;
    box.style.left = "0";
    const { width, height } = box.getBoundingClientRect();
    const top = y + gap + height > window.innerHeight ? y - gap - height : y + gap;
    box.style.left = `${Math.max(0, Math.min(x + gap, window.innerWidth - width - gap))}px`;
    box.style.top = `${Math.max(0, top)}px`;
}
