# Reads the assembly of BPF objects, and prints each program's call depth and stack bytes as the
# strictest verifier counts them. Fails above a budget that leaves room below the kernel's 8 and
# 512, since kernels and compilers disagree by a frame or two.
BEGIN {
    MAX_FRAMES = 6
    MAX_BYTES = 384
}

$1 == ".text" { in_program = 0 }
$1 == ".section" { in_program = $2 ~ /"ax"/ && $2 !~ /^"?\.text/ }
$1 == ".type" && $2 ~ /@function$/ {
    split($2, parts, ",")
    name = parts[1]
    is_function[name] = 1
    if (in_program)
        programs[++program_count] = name
}

# A callback is loaded as an address, and takes a frame like any call.
$1 == "call" { callees[name] = callees[name] " " $2 }
$2 == "=" && $4 == "ll" { callees[name] = callees[name] " " $3 }

match($0, /\(r10 - [0-9]+\)/) { use(substr($0, RSTART + 7, RLENGTH - 8)) }
$2 == "+=" && frame_pointer[$1] { use(-$3) }
$2 ~ /=$/ { frame_pointer[$1] = $2 == "=" && $3 == "r10" }

function use(bytes) {
    if (bytes + 0 > own_bytes[name])
        own_bytes[name] = bytes + 0
}

function measure(caller,    list, i, callee) {
    if (caller in frames)
        return
    frames[caller] = total_bytes[caller] = 0
    for (i = split(callees[caller], list, " "); i > 0; i--) {
        callee = list[i]
        if (!(callee in is_function))
            continue
        measure(callee)
        if (frames[callee] > frames[caller]) {
            frames[caller] = frames[callee]
            deepest[caller] = " > " callee deepest[callee]
        }
        if (total_bytes[callee] > total_bytes[caller]) {
            total_bytes[caller] = total_bytes[callee]
            largest[caller] = " > " callee largest[callee]
        }
    }
    frames[caller]++
    total_bytes[caller] += own_bytes[caller] ? int((own_bytes[caller] + 31) / 32) * 32 : 32
    largest[caller] = " (" own_bytes[caller] + 0 ")" largest[caller]
}

function refuse(program, limit, path) {
    print FILENAME ": " program " is over the budget of " limit ": " program path >"/dev/stderr"
    failed = 1
}

END {
    for (i = 1; i <= program_count; i++) {
        name = programs[i]
        measure(name)
        printf "  BUDGET   %-21s %d frames, %3d bytes of stack\n", name, frames[name],
            total_bytes[name]
        if (frames[name] > MAX_FRAMES)
            refuse(name, MAX_FRAMES " frames", deepest[name])
        if (total_bytes[name] > MAX_BYTES)
            refuse(name, MAX_BYTES " bytes", largest[name])
    }
    exit failed
}
