# The tests that count the library's allocations and locks stand between it and libc.
set(allocators LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign,--wrap=free)
target_link_options(api_memory_test PRIVATE ${allocators})
target_link_options(plan_thread_test PRIVATE ${allocators} LINKER:--wrap=pthread_mutex_lock,--wrap=pthread_mutex_trylock)

# Python cannot load a sanitized library.
if(NOT HONE_SANITIZE)
  hone_add_test(dlpack_exchange_py ${HONE_PYTHON} tests/api/dlpack_exchange.py -v)
endif()
