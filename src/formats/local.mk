libstackd_a_SOURCES += \
	src/formats/folded_write.c src/formats/folded_write.h
