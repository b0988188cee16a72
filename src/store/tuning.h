// What `hone tune` has saved for one program on one device. docs/tuning.md has the format.
#ifndef HONE_STORE_TUNING_H
#define HONE_STORE_TUNING_H

#include "device/device.h"
#include "lang/tunable.h"

typedef struct tuned_choice {
  int tunable, choice; // from 0
  const char *remark;  // written as a comment, or NULL; it is not read back
} tuned_choice;

typedef struct tuned_function {
  const char *name;
  ir_schedule schedule;
} tuned_function;

typedef struct tuning {
  const char *path;   // for messages
  const char *remark; // as in a choice
  uint64_t program;   // lang_fingerprint, with the holes still open
  const char *device;
  const char *filling; // the program's text with its holes filled, or NULL
  bool is_bounded;     // the filling is not proved
  const char *checked; // the sizes at which it may then run, for lang_restrict; NULL if the file does not say
  LIST(tuned_choice) choices;
  LIST(tuned_function) functions;
} tuning;

// tuning_format.c
tuning *tuning_parse(job *j, const char *path, const char *bytes, size_t length);
const char *tuning_text(job *j, const tuning *t);

// tuning.c
// NULL if tunings are switched off or have no place.
const char *tuning_folder(job *j);
// Whether that folder exists.
bool tuning_has_any(job *j);
// The kind of device and its hardware.
const char *tuning_device(job *j, const device_info *device);
const char *tuning_path(job *j, const char *folder, uint64_t program, const char *device);
// NULL if there is none. One that cannot be read is refused.
tuning *tuning_read(job *j, const char *folder, uint64_t program, const char *device);
// Sets the choices and schedules of a module that has just been loaded from the filling, if there is one. The tuning
// must last as long as the module.
void tuning_apply(job *j, const tuning *t, const lang_module *module);

typedef struct completed {
  const lang_module *module;
  const tuning *tuning; // or NULL
  const char *note;     // for the user, or NULL
} completed;

// Makes a module that has just been loaded ready for a device: fills its holes, and applies its tuning.
completed tuning_complete(job *j, const lang_module *module, const lang_module *outer, const device_info *device);

#endif
