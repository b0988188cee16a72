// What both kinds of C need for their entry points. link.h explains the form.

//@ start
#define HELPER static inline
#define IN_global
#define ADDRESS(word) ((void *)(uintptr_t)(word))
#define EACH_BLOCK(block, first, last, grid)                                                                           \
  for (i64 block[3] = {first % grid[0], first / grid[0] % grid[1], first / grid[0] / grid[1]}; first < last;           \
       first++, ++block[0] == grid[0] && (block[0] = 0, ++block[1] == grid[1]) ? block[1] = 0, block[2]++ : 0)
