// Finds a program's `tune(...)`s, and sets their choices and its functions' schedules.
#include "lang/tunable.h"

#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "lang/ast.h"
#include "lang/lexer.h"

typedef LIST(const lang_module *) modules;

static modules own_files(job *j, const lang_module *module) {
  modules found = {0};
  PUSH(j, found, module);
  for (int next = 0; next < found.count; next++)
    for (int i = 0; i < found.items[next]->imports.count; i++) {
      const lang_module *imported = found.items[next]->imports.items[i];
      bool is_new = !imported->is_std;
      for (int k = 0; is_new && k < found.count; k++) is_new = found.items[k] != imported;
      if (is_new) PUSH(j, found, imported);
    }
  return found;
}

uint64_t lang_fingerprint(job *j, const lang_module *module) {
  uint64_t hash = HASH_FNV1A_START;
  modules files = own_files(j, module);
  for (int i = 0; i < files.count; i++) {
    for (const token *t = lex_file(j, files.items[i]->file); t->kind != TOKEN_END; t++)
      hash = hash_fnv1a(t->kind == TOKEN_STRING ? hash_fnv1a(hash, "\"") : hash, t->text);
    hash = hash_fnv1a(hash, "");
  }
  return hash;
}

typedef LIST(const ast *) declarations;

static bool is_listed(declarations list, const ast *declaration) {
  for (int i = 0; i < list.count; i++)
    if (list.items[i] == declaration) return true;
  return false;
}

static declarations used_by(job *j, const ast *entry) {
  declarations used = {0};
  if (entry) PUSH(j, used, entry);
  for (int next = 0; next < used.count; next++) {
    const ast_code *code = used.items[next]->code;
    for (int i = 0; i < code->uses.count; i++)
      if (code->uses.items[i] != code->spec && !is_listed(used, code->uses.items[i]->target))
        PUSH(j, used, code->uses.items[i]->target);
  }
  return used;
}

typedef struct walk {
  job *job;
  lang_tunables found;
  bool is_used;
} walk;

static bool is_tune(const ast *node) {
  return node->kind == AST_CALL && node->a->builtin && strcmp(node->a->builtin->name, "tune") == 0;
}

static const char *name_given(const ast *owner, const ast *value) {
  if (owner && owner->kind == AST_CONST && owner->b == value) return owner->name;
  return owner && owner->kind == AST_LET && owner->c == value ? owner->a->name : NULL;
}

static void visit(walk *w, const ast *owner, ast *node) {
  if (!node) return;
  if (is_tune(node) && node->items.count > 1)
    PUSH(w->job, w->found, ((lang_tunable){node, name_given(owner, node), node->a->at, node->items.count, w->is_used}));
  visit(w, node, node->a);
  visit(w, node, node->b);
  visit(w, node, node->c);
  for (int i = 0; i < node->items.count; i++) visit(w, node, node->items.items[i]);
}

static bool comes_before(position a, position b) { return a.line != b.line ? a.line < b.line : a.column < b.column; }

// Puts those from `first` on in the order of the source, and keeps one of any that the tree holds twice.
static void put_in_order(lang_tunables *list, int first) {
  int count = first;
  for (int i = first; i < list->count; i++) {
    lang_tunable next = list->items[i];
    int place = count;
    while (place > first && comes_before(next.at, list->items[place - 1].at)) place--;
    if (place > first && list->items[place - 1].call == next.call) continue;
    memmove(&list->items[place + 1], &list->items[place], (size_t)(count++ - place) * sizeof next);
    list->items[place] = next;
  }
  list->count = count;
}

lang_tunables lang_find_tunables(job *j, const lang_module *module, const char *entry) {
  declarations used = used_by(j, entry ? find_declaration(j, module, entry, (position){0}) : NULL);
  modules files = own_files(j, module);
  walk w = {.job = j};
  for (int i = 0; i < files.count; i++)
    for (int k = 0; k < files.items[i]->declarations.count; k++) {
      ast *declaration = files.items[i]->declarations.items[k];
      int first = w.found.count;
      w.is_used = is_listed(used, declaration);
      visit(&w, NULL, declaration);
      put_in_order(&w.found, first);
    }
  return w.found;
}

const char *lang_choice_text(job *j, const lang_tunable *tunable, int choice) {
  const token *t = lex_file(j, tunable->at.file);
  while (t->kind != TOKEN_END && comes_before((position){.line = t->line, .column = t->column}, tunable->at)) t++;
  text out = {.job = j};
  for (int depth = 0, argument = 0; t->kind != TOKEN_END && argument <= choice; t++) {
    bool is_mark = t->kind == TOKEN_FIXED && !t->text[1];
    if (is_mark && strchr(")]}", *t->text) && --depth == 0) break;
    if (is_mark && *t->text == ',' && depth == 1)
      argument++;
    else if (depth > 0 && argument == choice)
      text_add(&out, t->text);
    if (is_mark && strchr("([{", *t->text)) depth++;
  }
  return text_string(&out);
}

int lang_choice(const lang_tunable *tunable) { return (int)tunable->call->integer; }

void lang_set_choice(const lang_tunable *tunable, int choice) { tunable->call->integer = (uint64_t)choice; }

bool lang_set_schedule(job *j, const lang_module *module, const char *function, const ir_schedule *schedule) {
  const ast *declaration = find_declaration(j, module, function, (position){0});
  if (!declaration || declaration->kind != AST_FN) return false;
  declaration->code->schedule = schedule;
  return true;
}
