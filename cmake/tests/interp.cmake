# The test stands between the interpreter and libc, to count its allocations and fail each in turn.
target_link_options(interp_test PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign,--wrap=free)
