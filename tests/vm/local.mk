EXTRA_DIST += tests/vm
