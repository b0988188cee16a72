# The test stands between the library and the allocator, to fail each allocation in turn.
target_link_options(profile_memory_test PRIVATE LINKER:--wrap=calloc,--wrap=realloc)
