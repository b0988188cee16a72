// The kernel cache on disk: its key, its privacy, its bound, and what it survives.
#include "device/scratch.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "device/engine/cache.h"

static const cache_key key = {"device 1", false, "source"};

static cache started(void) {
  cache c;
  assert_true(cache_start(&c, &(failure){0}));
  return c;
}

static void store(const cache *c, const cache_key *under, const char *code) {
  cache_store(c, under, &(device_binary){(void *)code, strlen(code)});
}

// Ends the process if an entry is there with other code.
static bool finds(const cache *c, const cache_key *under, const char *code) {
  device_binary binary = {0};
  if (!cache_find(c, under, &binary)) return false;
  if (binary.size != strlen(code) || memcmp(binary.bytes, code, binary.size) != 0) abort();
  mem_free(binary.bytes);
  return true;
}

// The bytes of all the cache's files; `last` gets the path of one.
static size_t measure(const cache *c, char last[PATH_MAX + 2]) {
  glob_t found;
  size_t bytes = 0;
  snprintf(last, PATH_MAX + 2, "%s/*", c->folder);
  glob(last, 0, NULL, &found);
  for (size_t i = 0; i < found.gl_pathc; i++) {
    struct stat status;
    snprintf(last, PATH_MAX + 2, "%s", found.gl_pathv[i]);
    if (stat(last, &status) == 0) bytes += (size_t)status.st_size;
  }
  globfree(&found);
  return bytes;
}

static void every_part_of_the_key_counts(void **state) {
  (void)state;
  const cache_key others[] = {
      {"device 2", false, "source"}, {"device 1", true, "source"}, {"device 1", false, "sourcE"}};
  cache c = started();
  char path[PATH_MAX + 2];
  char aside[128];
  snprintf(aside, sizeof aside, "%s/aside", scratch);
  for (size_t i = 0; i < COUNT_OF(others); i++) {
    store(&c, &others[i], "other");
    assert_true(finds(&c, &others[i], "other") && !finds(&c, &key, ""));
    // As if the two names' hashes were equal.
    measure(&c, path);
    assert_int_equal(rename(path, aside), 0);
    store(&c, &key, "code");
    measure(&c, path);
    assert_int_equal(rename(aside, path), 0);
    assert_false(finds(&c, &key, ""));
    unlink(path);
  }
}

static void any_damage_is_a_miss_and_is_mended(void **state) {
  (void)state;
  cache c = started();
  char path[PATH_MAX + 2];
  store(&c, &key, "code");
  size_t bytes = measure(&c, path);
  for (size_t at = 0; at <= bytes; at++) {
    int file = open(path, O_WRONLY);
    assert_int_equal(pwrite(file, "\xa5", 1, (off_t)at), 1);
    finds(&c, &key, "code");
    assert_int_equal(ftruncate(file, (off_t)(at < bytes ? at : at + 1)), 0);
    close(file);
    assert_false(finds(&c, &key, "code"));
    store(&c, &key, "code");
    assert_true(finds(&c, &key, "code"));
  }
  assert_true(unlink(path) == 0 && mkfifo(path, 0600) == 0);
  assert_false(finds(&c, &key, "code"));
}

static void only_private_files_are_trusted(void **state) {
  (void)state;
  cache c = started();
  char path[PATH_MAX + 2];
  mode_t mask = umask(0);
  store(&c, &key, "code");
  umask(mask);
  measure(&c, path);
  const char *const places[] = {c.folder, path};
  for (size_t i = 0; i < COUNT_OF(places); i++) {
    struct stat status;
    assert_true(stat(places[i], &status) == 0 && (status.st_mode & 077) == 0);
    chmod(places[i], 0777);
    assert_false(finds(&c, &key, "code"));
    chmod(places[i], 0700);
    assert_true(finds(&c, &key, "code"));
  }
}

static bool stores_on_a_full_disk(void *data) {
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){60, 60});
  store(data, &key, "newer code");
  return true;
}

static void a_failed_write_leaves_the_old_entry(void **state) {
  (void)state;
  cache c = started();
  char path[PATH_MAX + 2];
  store(&c, &key, "code");
  size_t bytes = measure(&c, path);
  assert_child_passes(start_child(stores_on_a_full_disk, &c));
  assert_true(finds(&c, &key, "code"));
  assert_int_equal(measure(&c, path), bytes);
  setenv("HONE_CACHE", "/dev/null", 1);
  c = started();
  store(&c, &key, "code");
  assert_false(finds(&c, &key, "code"));
}

static void its_size_is_bounded_and_what_is_used_stays(void **state) {
  (void)state;
  setenv("HONE_CACHE_LIMIT", "256K", 1);
  cache c = started();
  unsetenv("HONE_CACHE_LIMIT");
  char code[1000] = "";
  char path[PATH_MAX + 2];
  memset(code, 'x', sizeof code - 1);
  store(&c, &key, "code");
  for (int i = 0; i < 600; i++) {
    char source[16];
    snprintf(source, sizeof source, "%d", i);
    store(&c, &(cache_key){"device", false, source}, code);
    assert_true(finds(&c, &key, "code"));
    if (i % 20 == 0) assert_true(measure(&c, path) <= 256 << 10 && usleep(2000) == 0);
  }
}

static bool stores_and_finds(void *data) {
  bool found = true;
  for (int turn = 0; turn < 200 && found; turn++) {
    store(data, &key, "code");
    found = finds(data, &key, "code");
  }
  return found;
}

static void processes_can_race(void **state) {
  (void)state;
  cache c = started();
  pid_t children[4];
  for (size_t i = 0; i < COUNT_OF(children); i++) children[i] = start_child(stores_and_finds, &c);
  for (size_t i = 0; i < COUNT_OF(children); i++) assert_child_passes(children[i]);
}

static void its_place_follows_the_environment(void **state) {
  (void)state;
  unsetenv("HONE_CACHE");
  setenv("HOME", "/home/a", 1);
  setenv("XDG_CACHE_HOME", "relative", 1);
  cache c = started();
  assert_string_equal(c.folder, "/home/a/.cache/hone/kernels");
  setenv("XDG_CACHE_HOME", scratch, 1);
  c = started();
  store(&c, &key, "code");
  assert_true(finds(&c, &key, "code"));
  assert_string_equal(c.folder + strlen(scratch), "/hone/kernels");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      SCRATCH_TEST(every_part_of_the_key_counts),
      SCRATCH_TEST(any_damage_is_a_miss_and_is_mended),
      SCRATCH_TEST(only_private_files_are_trusted),
      SCRATCH_TEST(a_failed_write_leaves_the_old_entry),
      SCRATCH_TEST(its_size_is_bounded_and_what_is_used_stays),
      SCRATCH_TEST(processes_can_race),
      SCRATCH_TEST(its_place_follows_the_environment),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
