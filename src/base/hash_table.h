// A hash table from strings of bytes to pointers.
#ifndef HONE_BASE_HASH_TABLE_H
#define HONE_BASE_HASH_TABLE_H

#include <stdbool.h>
#include <stddef.h>

// A zeroed table is empty.
typedef struct hash_table {
  struct hash_table_entry **buckets;
  size_t count, size;
} hash_table;

void *hash_table_find(const hash_table *t, const void *key, size_t length);
// Copies the key, which is new. False if memory ran out.
bool hash_table_add(hash_table *t, const void *key, size_t length, void *item);
// Takes out the items of which `removes` says so; it may free them.
void hash_table_remove_if(hash_table *t, bool (*removes)(void *item));
// Empties the table, giving each item to `release` unless that is NULL.
void hash_table_clear(hash_table *t, void (*release)(void *item));

#endif
