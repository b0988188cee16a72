// Finds a program's tuning file, and applies it.
#include "store/tuning.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "device/system.h"
#include "store/holes.h"

// Room for the largest program as a filling.
enum { MOST_BYTES = 32 << 20 };

const char *tuning_folder(job *j) {
  const char *chosen = system_setting("HONE_TUNING"), *data = system_setting("XDG_DATA_HOME");
  if (chosen) return strcmp(chosen, "off") == 0 ? NULL : job_format(j, "%s", chosen);
  if (data && *data == '/') return job_format(j, "%s/hone/tuning", data);
  const char *home = system_setting("HOME");
  return home ? job_format(j, "%s/.local/share/hone/tuning", home) : NULL;
}

bool tuning_has_any(job *j) {
  const char *folder = tuning_folder(j);
  return folder && access(folder, X_OK) == 0;
}

const char *tuning_device(job *j, const device_info *device) {
  char *name = job_format(j, "%.*s %s", (int)strcspn(device->name, ":"), device->name, device->description);
  for (char *at = name; *at; at++)
    if (*at < ' ' || *at > '~') *at = ' ';
  for (size_t length = strlen(name); length && name[length - 1] == ' ';) name[--length] = '\0';
  return name;
}

const char *tuning_path(job *j, const char *folder, uint64_t program, const char *device) {
  char *plain = job_format(j, "%s", device), *end = plain;
  for (const char *at = device; *at; at++) {
    char lower = (char)(*at | 0x20);
    if ((*at >= '0' && *at <= '9') || (lower >= 'a' && lower <= 'z'))
      *end++ = lower;
    else if (end > plain && end[-1] != '-')
      *end++ = '-';
  }
  end -= end > plain && end[-1] == '-';
  return job_format(j, "%s/%016" PRIx64 "-%.*s.txt", folder, program, (int)(end - plain), plain);
}

// Gives 0 or an errno.
static int read_whole(const char *path, arena *memory, char **bytes, size_t *length) {
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return errno;
  char *read = system_read_all(file, MOST_BYTES, length);
  int error = read ? 0 : errno;
  close(file);
  *bytes = read ? arena_alloc(memory, *length + 1) : NULL;
  if (*bytes) memcpy(*bytes, read, *length);
  mem_free(read);
  return read && !*bytes ? ENOMEM : error;
}

tuning *tuning_read(job *j, const char *folder, uint64_t program, const char *device) {
  const char *path = tuning_path(j, folder, program, device);
  char *bytes = NULL, reason[128];
  size_t length = 0;
  int error = read_whole(path, j->memory, &bytes, &length);
  if (error == ENOENT || error == ENOTDIR) return NULL;
  if (error == ENOMEM) job_fail(j, FAILURE_MEMORY, (position){0}, "out of memory");
  if (!bytes)
    job_fail(j, FAILURE_REFUSED, (position){0}, "cannot read the tuning file %s: %s", path,
             strerror_r(error, reason, sizeof reason));
  tuning *t = tuning_parse(j, path, bytes, length);
  if (t->program != program || strcmp(t->device, device) != 0)
    job_fail(j, FAILURE_REFUSED, (position){0},
             "the tuning file %s is for another program or device than its name says", path);
  return t;
}

static const tuning *find(job *j, const lang_module *module, const device_info *device) {
  if (device->kind == DEVICE_REF || !tuning_has_any(j)) return NULL;
  return tuning_read(j, tuning_folder(j), lang_fingerprint(j, module), tuning_device(j, device));
}

void tuning_apply(job *j, const tuning *t, const lang_module *module) {
  if (t->is_bounded && !lang_restrict(j, module, t->checked))
    job_fail(j, FAILURE_REFUSED, (position){0}, "the tuning file %s has a malformed `checked` line", t->path);
  lang_tunables tunables = lang_find_tunables(j, module, NULL);
  for (int i = 0; i < t->choices.count; i++) {
    const tuned_choice *c = &t->choices.items[i];
    if (c->tunable >= tunables.count || c->choice >= tunables.items[c->tunable].count)
      job_fail(j, FAILURE_REFUSED, (position){0}, "the tuning file %s has `choice %d %d`, which the program lacks",
               t->path, c->tunable + 1, c->choice + 1);
    lang_set_choice(&tunables.items[c->tunable], c->choice);
  }
  for (int i = 0; i < t->functions.count; i++)
    if (!lang_set_schedule(j, module, t->functions.items[i].name, &t->functions.items[i].schedule))
      job_fail(j, FAILURE_REFUSED, (position){0},
               "the tuning file %s has a schedule for `%.60s`, which the program lacks", t->path,
               t->functions.items[i].name);
}

completed tuning_complete(job *j, const lang_module *module, const lang_module *outer, const device_info *device) {
  completed made = {module, find(j, module, device), NULL};
  const char *path = lang_origin_of(module)->files.items[0].path;
  if (made.tuning && made.tuning->filling) {
    if (!lang_sketch_of(module)->holes.count)
      job_fail(j, FAILURE_REFUSED, (position){0}, "the tuning file %s fills holes, but the program has none",
               made.tuning->path);
    made.module = lang_load_text(j, path, made.tuning->filling, outer);
  }
  made.note = holes_fill(j, made.module);
  if (!made.tuning) return made;
  if (made.tuning->is_bounded)
    made.note = job_format(
        j, "%s: the filling of its holes in %s is only bounded, not proved, so at other sizes the spec runs instead",
        path, made.tuning->path);
  tuning_apply(j, made.tuning, made.module);
  return made;
}
