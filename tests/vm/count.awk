# Prints the closing line for the guests' results, and fails unless some passed and none failed.
/^PASS: / { passed++ }
/^FAIL: / { failed++ }
END {
    printf "%d passed, %d failed\n", passed, failed
    exit failed || !passed
}
