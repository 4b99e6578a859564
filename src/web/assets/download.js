// Saves files without leaving the page, whatever the server answers.

import { element } from "../../render/assets/dom.js";
import { ask } from "./api.js";

/** The browser may still be reading the file when the click has returned. */
const KEEP_MILLISECONDS = 60e3;

/**
 * @param {string} name
 * @param {Blob} body
 */
export function saveFile(name, body) {
    const href = URL.createObjectURL(body);
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), KEEP_MILLISECONDS);
}

/**
 * @param {string} path
 * @returns {Promise<string>} why it failed, or nothing
 */
export async function download(path) {
    const answer = await ask(path);
    if (!("body" in answer))
        return answer.message;
    const name = /filename="(.+)"/.exec(answer.headers.get("Content-Disposition") || "");
    if (!name)
        return "The answer is not a file of this server's.";
    saveFile(name[1], answer.body);
    return "";
}
