// Keeps compiled code, builtins, regular expressions, the collector and the event loop busy.

/** @param {number} request */
async function serve(request) {
    const rows = Array.from({length: 200}, (_, i) => ({id: (i * request) % 997, name: `row ${i}`}));
    rows.sort((a, b) => a.id - b.id);
    const text = JSON.stringify(await Promise.resolve(rows)).replace(/row (\d+)/g, "$1");
    return new Set(text.split(",")).size;
}

async function main() {
    for (let request = 0; ; request++) {
        await serve(request);
        await new Promise(resolve => setImmediate(resolve));
    }
}

require("fs").writeSync(1, "ready\n");
main();
