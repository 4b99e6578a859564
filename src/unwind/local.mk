libstackd_a_SOURCES += \
	src/unwind/cfi.c src/unwind/cfi.h \
	src/unwind/cfi_program.c src/unwind/cfi_program.h \
	src/unwind/compile.c src/unwind/compile.h \
	src/unwind/cursor.h \
	src/unwind/draft.c src/unwind/draft.h \
	src/unwind/gopclntab.c src/unwind/gopclntab.h \
	src/unwind/image.c src/unwind/image.h \
	src/unwind/spans.c src/unwind/spans.h \
	src/unwind/x86_64/cfi_rule.c src/unwind/x86_64/cfi_rule.h
