// Reports the copies that sharing forces.
#include "api/copies.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PLACE_TEXT = 512 };

// Stands for the holder of memory that the caller lent.
static const source_file lender = {.path = ""};

bool copies_from_environment(context *c) {
  static const char *const policies[] = {"allow", "warn", "error"};
  const char *wanted = getenv("HONE_COPIES");
  if (!wanted || !*wanted) return true;
  for (size_t i = 0; i < COUNT_OF(policies); i++)
    if (strcmp(wanted, policies[i]) == 0) {
      c->copies = (hone_copies)i;
      return true;
    }
  return fail(&c->why, FAILURE_REFUSED, "HONE_COPIES is `%s`, but must be allow, warn or error", wanted);
}

static bool holds(future *const *futures, int count, const future *array) {
  for (int i = 0; i < count; i++)
    if (futures[i] == array || (array->buffer && futures[i] && futures[i]->buffer == array->buffer)) return true;
  return false;
}

static bool is_running(const node *n, const batch *running) {
  return running && n->place < running->count && running->nodes[n->place] == n;
}

position copies_find_holder(const context *c, const future *array, const batch *running) {
  if (array->staged.loan || (array->buffer && array->buffer->read_only)) return (position){.file = &lender};
  if (array->owners == (running ? array->uses : 1) && (!array->buffer || array->buffer->owners == 1 + !!running))
    return (position){0};
  for (size_t i = 0; i < c->slot_count; i++) {
    const value *v = c->slots[i].value;
    if (v && v->site.file && holds(v->futures, v->type->leaf_count, array)) return v->site;
  }
  for (size_t i = 0; running && i < c->arg_count; i++) {
    const value *v = c->args[i];
    if (v && v->site.file && holds(v->futures, v->type->leaf_count, array)) return v->site;
  }
  for (const node *n = c->graph->newest; n; n = n->older)
    if (!is_running(n, running) && n->site.file && holds(n->inputs, n->routine->input_count, array)) return n->site;
  return (position){0};
}

static bool has_position(const ir_region *region, position at) {
  if (!region) return false;
  IR_EACH_NODE(node, region) {
    if (node->at.file == at.file && node->at.line == at.line) return true;
    if (has_position(node->regions[0], at) || has_position(node->regions[1], at)) return true;
  }
  return false;
}

// The caller's place for the running call that holds `*writer`; in the API's own source, it replaces that instead.
static position find_caller(const graph *g, position *writer) {
  for (int i = 0; i < g->writer_count; i++) {
    if (!has_position(g->writers[i].routine->function->body, *writer)) continue;
    if (!g->writers[i].routine->is_internal) return g->writers[i].site;
    *writer = g->writers[i].site;
    break;
  }
  return (position){0};
}

static const char *place_text(char out[PLACE_TEXT], const char *before, position at, const char *otherwise) {
  if (!at.file) return otherwise;
  snprintf(out, PLACE_TEXT, "%s%s:%d", before, at.file->path, at.line);
  return out;
}

bool copies_report(void *data, uint64_t bytes, position writer, position holder, failure *why) {
  const context *c = data;
  if (!context_traces_copies(c)) return true;
  char written[PLACE_TEXT], called[PLACE_TEXT], held[PLACE_TEXT], message[FAILURE_TEXT];
  position caller = find_caller(c->graph, &writer);
  bool refuses = c->copies == HONE_COPIES_ERROR;
  if (!refuses) profile_force_copy(c->profile, bytes, writer, holder);
  if (c->copies == HONE_COPIES_ALLOW) return true;
  snprintf(message, sizeof message, "%s: %s: this write%s copies %" PRIu64 " bytes, because %s",
           place_text(written, "", writer, "hone"), refuses ? "error" : "warning",
           place_text(called, " in the call at ", caller, ""), bytes,
           holder.file == &lender ? "the array's memory is the caller's"
                                  : place_text(held, "the array is also held at ", holder, "the array is shared"));
  if (refuses) {
    fail(why, FAILURE_RUN, "%s", message);
    why->line = writer.line;
  } else if (c->copy_handler) {
    c->copy_handler(c->copy_data, message);
  } else {
    fprintf(stderr, "%s\n", message);
  }
  return !refuses;
}

future *copies_force(context *c, future *shared, uint64_t room, position writer) {
  if (future_bytes(shared)) {
    position holder = context_traces_copies(c) ? copies_find_holder(c, shared, NULL) : (position){0};
    if (!copies_report(c, future_bytes(shared), writer, holder, &c->why)) return NULL;
    engine_counters(c->engine)->copies++;
  }
  return future_clone(c, shared, room);
}
