// Spins in outer > inner, and says "ready" once they have been compiled.

/** @param {number} seed */
function inner(seed) {
    for (let i = 0; i < 100000; i++) seed = (seed * 31 + i) | 0;
    return seed;
}

/** @param {number} rounds */
function outer(rounds) {
    let seed = 1;
    for (let i = 0; i < rounds; i++) seed = inner(seed);
    return seed;
}

for (let i = 0; i < 100; i++) outer(5);
require("fs").writeSync(1, "ready\n");
for (;;) outer(100);
