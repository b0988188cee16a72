# The tests that count the library's allocations and locks stand between it and libc.
set(allocators LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign,--wrap=free)
target_link_options(api_memory_test PRIVATE ${allocators})
target_link_options(plan_thread_test PRIVATE ${allocators} LINKER:--wrap=pthread_mutex_lock,--wrap=pthread_mutex_trylock)
