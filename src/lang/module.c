// Loads source files with their imports, and finds declarations by name.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/embedded.h"
#include "base/hash.h"
#include "lang/ast.h"
#include "lang/origins.h"

static int compare_declarations(const void *left, const void *right) {
  const ast *a = *(const ast *const *)left, *b = *(const ast *const *)right;
  int order = strcmp(a->name, b->name);
  if (order) return order;
  return a->at.line != b->at.line ? a->at.line - b->at.line : a->at.column - b->at.column;
}

void index_module(job *j, lang_module *module) {
  ast_list *sorted = &module->by_name;
  for (int i = 0; i < module->declarations.count; i++) {
    ast *declaration = module->declarations.items[i];
    if (declaration->flags & AST_OVERLOAD)
      PUSH(j, module->operators, declaration);
    else if (declaration->kind != AST_IMPORT)
      PUSH(j, *sorted, declaration);
  }
  if (sorted->count) qsort(sorted->items, (size_t)sorted->count, sizeof(ast *), compare_declarations);
  for (int i = 1; i < sorted->count; i++) {
    const ast *first = sorted->items[i - 1], *second = sorted->items[i];
    if (strcmp(first->name, second->name) == 0)
      job_fail(j, FAILURE_REFUSED, second->at, "`%s` is already declared, on line %d", first->name, first->at.line);
  }
}

const ast *find_own_declaration(const lang_module *module, const char *name) {
  for (int low = 0, high = module->by_name.count; low < high;) {
    int middle = (low + high) / 2, order = strcmp(name, module->by_name.items[middle]->name);
    if (order == 0) return module->by_name.items[middle];
    if (order < 0)
      high = middle;
    else
      low = middle + 1;
  }
  return NULL;
}

const ast *find_declaration(job *j, const lang_module *module, const char *name, position at) {
  for (; module; module = module->outer) {
    const ast *found = find_own_declaration(module, name);
    if (found) return found;
    for (int i = 0; i < module->imports.count; i++) {
      const ast *imported = find_own_declaration(module->imports.items[i], name);
      if (found && imported && imported != found)
        job_fail(j, FAILURE_REFUSED, at, "`%s` is declared in both %s and %s", name, found->at.file->path,
                 imported->at.file->path);
      if (imported) found = imported;
    }
    if (found) return found;
  }
  return NULL;
}

const source_file *new_source(job *j, const char *path, const char *source, size_t length) {
  if (length > MAX_SOURCE_BYTES)
    job_fail(j, FAILURE_REFUSED, (position){0}, "%s is larger than %d MiB, the limit for a program's text", path,
             MAX_SOURCE_BYTES >> 20);
  source_file *file = NEW(j, source_file);
  *file = (source_file){job_string(j, path, strlen(path)), job_string(j, source, length), .length = length};
  file->origins = find_origins(j, file->text);
  return file;
}

// Reads up to one byte more than a program may have. Gives 0 or an errno.
static int read_bytes(const char *path, arena *memory, char **bytes, size_t *length) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return errno;
  struct stat status;
  size_t room = MAX_SOURCE_BYTES + 1;
  if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && status.st_size < MAX_SOURCE_BYTES)
    room = (size_t)status.st_size + 1;
  *bytes = arena_alloc(memory, room);
  int error = *bytes ? 0 : ENOMEM;
  while (!error && *length < room) {
    ssize_t count = read(descriptor, *bytes + *length, room - *length);
    if (count == 0) break;
    if (count > 0)
      *length += (size_t)count;
    else if (errno != EINTR)
      error = errno;
  }
  close(descriptor);
  return error;
}

static const source_file *read_source(job *j, const char *path, position at) {
  char *bytes = NULL, reason[128];
  size_t length = 0;
  int error = read_bytes(path, j->memory, &bytes, &length);
  if (error == ENOMEM) job_fail(j, FAILURE_MEMORY, (position){0}, "out of memory");
  if (error) job_fail(j, FAILURE_REFUSED, at, "cannot read %s: %s", path, strerror_r(error, reason, sizeof reason));
  return new_source(j, path, bytes, length);
}

static lang_module *find_loaded(const loader *l, const char *key) {
  for (int i = 0; i < l->files.count; i++)
    if (strcmp(l->files.items[i].key, key) == 0) return l->files.items[i].module;
  return NULL;
}

static lang_module *add_module(loader *l, const char *key, const source_file *file, bool is_std) {
  if (l->settings && !l->files.count) {
    const char *source = with_settings(l->job, file->path, file->text, l->settings);
    file = new_source(l->job, file->path, source, strlen(source));
  }
  lang_module *module = NEW(l->job, lang_module);
  module->file = file;
  module->is_std = is_std;
  module->is_internal = is_std && strncmp(key, "std/internal/", strlen("std/internal/")) == 0;
  if (module->is_internal) module->outer = l->outer;
  PUSH(l->job, l->files, ((loaded_file){key, module}));
  parse_module(l->job, module);
  index_module(l->job, module);
  return module;
}

// NULL if there is no such file.
static lang_module *add_embedded(loader *l, const char *path) {
  lang_module *known = find_loaded(l, path);
  if (known) return known;
  const source_file *file = embedded_file(path);
  return file ? add_module(l, path, file, true) : NULL;
}

static lang_module *add_recorded(loader *l, const char *path, position at) {
  for (int i = 0; i < l->recorded->count; i++) {
    if (strcmp(l->recorded->items[i].path, path) != 0) continue;
    const lang_file *file = &l->recorded->items[l->recorded->items[i].first];
    const char *key = job_format(l->job, "recorded:%s", file->path);
    lang_module *known = find_loaded(l, key);
    return known ? known : add_module(l, key, new_source(l->job, path, file->text, strlen(file->text)), false);
  }
  job_fail(l->job, FAILURE_REFUSED, at, "%s is not among the program's files", path);
}

static void record_file(loader *l, const char *path, const source_file *file) {
  int first = 0;
  while (first < l->recording->count && l->recording->items[first].text != file->text) first++;
  PUSH(l->job, *l->recording, ((lang_file){path, file->text, first}));
}

static lang_module *add_file(loader *l, const char *path, position at) {
  if (l->recorded) return add_recorded(l, path, at);
  char *real = job_alloc(l->job, PATH_MAX, 1);
  const char *key = realpath(path, real) ? real : path;
  lang_module *module = find_loaded(l, key);
  if (!module) module = add_module(l, key, read_source(l->job, path, at), false);
  if (l->recording) record_file(l, path, module->file);
  return module;
}

static const lang_module *add_import(loader *l, const lang_module *from, const ast *import) {
  const char *path = import->name;
  if (strncmp(path, "std:", 4) == 0) {
    const lang_module *found = strchr(path, '/') ? NULL : add_embedded(l, job_format(l->job, "std/%s.hone", path + 4));
    if (!found) job_fail(l->job, FAILURE_REFUSED, import->at, "the standard library has no `%s`", path + 4);
    return found;
  }
  const char *slash = strrchr(from->file->path, '/');
  if (slash && *path != '/')
    path = job_format(l->job, "%.*s/%s", (int)(slash - from->file->path), from->file->path, path);
  const lang_module *found = from->is_std ? add_embedded(l, path) : add_file(l, path, import->at);
  if (!found) job_fail(l->job, FAILURE_INTERNAL, import->at, "%s is not embedded", path);
  return found;
}

static void each_new_declaration(loader *l, void (*visit)(job *, ast *)) {
  for (int i = l->finished; i < l->files.count; i++) {
    ast_list declarations = l->files.items[i].module->declarations;
    for (int k = 0; k < declarations.count; k++)
      if (declarations.items[k]->kind != AST_IMPORT) visit(l->job, declarations.items[k]);
  }
}

static void search(job *j, ast *declaration) { find_recursion(j, declaration); }

static void check(job *j, ast *declaration) {
  if (!declaration->code->module->is_std) check_declaration(j, declaration);
}

// Every file is parsed before any is resolved, so files may import each other.
static void finish_loading(loader *l) {
  for (int i = l->finished; i < l->files.count; i++) {
    lang_module *module = l->files.items[i].module;
    for (int k = 0; k < module->declarations.count; k++)
      if (module->declarations.items[k]->kind == AST_IMPORT)
        PUSH(l->job, module->imports, add_import(l, module, module->declarations.items[k]));
  }
  each_new_declaration(l, resolve_declaration);
  each_new_declaration(l, search);
  for (int i = l->finished; i < l->files.count && l->sketch; i++) {
    ast_list declarations = l->files.items[i].module->declarations;
    for (int k = 0; k < declarations.count; k++) find_holes(l->job, l->sketch, declarations.items[k]);
  }
  each_new_declaration(l, check);
  l->finished = l->files.count;
}

static const lang_module *finish_program(loader *l, lang_module *module, const lang_module *outer) {
  module->outer = outer;
  module->sketch = l->sketch = NEW(l->job, lang_sketch);
  finish_loading(l);
  lang_origin *origin = module->origin = NEW(l->job, lang_origin);
  *origin = (lang_origin){.files = l->recorded ? *l->recorded : *l->recording, .outer = outer ? outer->origin : NULL};
  for (int i = 0; i < l->files.count; i++) {
    const lang_module *loaded = l->files.items[i].module;
    if (loaded->is_std)
      origin->library_hash = hash_bytes(origin->library_hash, loaded->file->text, loaded->file->length);
  }
  return module;
}

const lang_module *lang_load(job *j, const char *name, const char *source, const lang_setting *settings,
                             const lang_module *outer) {
  loader l = {.job = j, .recording = NEW(j, lang_files), .settings = settings};
  if (!source) return finish_program(&l, add_file(&l, name, (position){0}), outer);
  lang_module *module = add_module(&l, "", new_source(j, name, source, strlen(source)), false);
  record_file(&l, module->file->path, module->file);
  return finish_program(&l, module, outer);
}

const char *lang_source_of(const lang_module *module) { return module->file->text; }

const lang_module *lang_load_file(job *j, const char *path, const lang_module *outer) {
  return lang_load(j, path, NULL, NULL, outer);
}

const lang_module *lang_load_text(job *j, const char *name, const char *source, const lang_module *outer) {
  return lang_load(j, name, source, NULL, outer);
}

const lang_module *lang_load_recorded(job *j, const lang_files *files, const lang_module *outer) {
  lang_files own = {NEW_ARRAY(j, lang_file, files->count), files->count, 0};
  for (int i = 0; i < files->count; i++) {
    lang_file file = files->items[i];
    own.items[i] = (lang_file){job_format(j, "%s", file.path), job_format(j, "%s", file.text), file.first};
  }
  loader l = {.job = j, .recorded = &own};
  return finish_program(&l, add_file(&l, own.items[0].path, (position){0}), outer);
}

const lang_module *lang_load_origin(job *j, const lang_origin *origin) {
  const lang_module *module =
      lang_load_recorded(j, &origin->files, origin->outer ? lang_load_origin(j, origin->outer) : NULL);
  if (origin->answer && !lang_fill(j, module, origin->answer))
    job_fail(j, FAILURE_INTERNAL, (position){0}, "the answer does not fit the holes of %s", module->file->path);
  return module;
}

const lang_module *load_internal(loader *l, const char *name) {
  const char *path = job_format(l->job, "std/internal/%s.hone", name);
  const lang_module *module = add_embedded(l, path);
  if (!module) job_fail(l->job, FAILURE_INTERNAL, (position){0}, "%s is not embedded", path);
  finish_loading(l);
  return module;
}
