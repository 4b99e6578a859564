// Spins in outer > inner, and says "ready" once both have been compiled.

/** @param {number} rounds */
function inner(rounds) {
    let noise = 1;
    for (let i = 0; i < rounds; i++) noise = (noise * 31 + i) | 0;
    return noise;
}

/** @param {number} rounds */
function outer(rounds) {
    return inner(rounds) ^ inner(rounds);
}

for (let i = 0; i < 100000; i++) outer(100);
require("fs").writeSync(1, "ready\n");
for (;;) outer(1000000);
