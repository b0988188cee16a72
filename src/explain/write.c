// An outline as text for people, as JSON, and as one line for tests.
#include <inttypes.h>
#include <string.h>

#include "base/json.h"
#include "explain/explain.h"

static const char *const kind_names[STEP_KINDS] = {"kernel", "loop", "branch", "copy", "wait"};

static bool is_named_size(const ir_value *parameter) {
  return !parameter->rank && parameter->type == IR_I64 && parameter->name && !strchr("0123456789_", *parameter->name);
}

// Source text and paths must not move the cursor.
static void add_printable(text *out, const char *string) {
  for (; *string; string++) text_append(out, (unsigned char)*string < ' ' || *string == 0x7f ? " " : string, 1);
}

static void add_place(text *out, const char *lead, position at) {
  if (!at.file) return;
  const char *slash = strrchr(at.file->path, '/');
  text_add(out, lead);
  add_printable(out, slash ? slash + 1 : at.file->path);
  text_printf(out, ":%d", at.line);
}

static void add_findings(text *out, int depth, const char *lead, findings list) {
  for (int i = 0; i < list.count; i++) {
    text_printf(out, "%*s%s", 2 * depth, "", lead);
    add_place(out, "", list.items[i].at);
    text_add(out, ": ");
    add_printable(out, list.items[i].text);
    text_add(out, "\n");
  }
}

void explain_write_text(text *out, const outline *o) {
  add_printable(out, o->function);
  text_printf(out, " on %s", o->device);
  for (int i = 0, count = 0; i < o->parameters.count; i++)
    if (is_named_size(o->parameters.items[i]))
      text_printf(out, "%s%s=%" PRId64, count++ ? " " : ", for ", o->parameters.items[i]->name, o->words[i].i);
  text_add(out, o->steps.count ? "\n\n" : "\n\nNo kernel runs.\n");
  for (int i = 0, kernels = 0; i < o->steps.count; i++) {
    const outline_step *s = &o->steps.items[i];
    text_printf(out, "%*s%s", 2 * s->depth, "", kind_names[s->kind]);
    if (s->kind == STEP_KERNEL) text_printf(out, " %d, %s", ++kernels, s->schedule);
    if (s->kind != STEP_KERNEL) add_place(out, " at ", s->at);
    text_printf(out, ": %s\n", s->text);
    add_findings(out, s->depth + 1, "", s->sources);
    add_findings(out, s->depth + 1, "check at ", s->checks);
    add_findings(out, s->depth + 1, "copy at ", s->copies);
  }
  if (o->remarks.count || o->warnings.count) text_add(out, "\n");
  add_findings(out, 0, "note: ", o->remarks);
  add_findings(out, 0, "slow: ", o->warnings);
}

static void add_member(text *out, const char *lead, const char *name, const char *string) {
  text_printf(out, "%s\"%s\":", lead, name);
  text_add_json(out, string, strlen(string));
}

static void add_json_finding(text *out, finding f) {
  add_member(out, "{", "file", f.at.file ? f.at.file->path : "");
  text_printf(out, ",\"line\":%d", f.at.line);
  add_member(out, ",", "text", f.text);
}

static void add_json_findings(text *out, const char *name, findings list) {
  text_printf(out, ",\"%s\":[", name);
  for (int i = 0; i < list.count; i++) {
    add_json_finding(out, list.items[i]);
    text_add(out, i + 1 < list.count ? "}," : "}");
  }
  text_add(out, "]");
}

void explain_write_json(text *out, const outline *o) {
  add_member(out, "{", "function", o->function);
  add_member(out, ",", "device", o->device);
  text_add(out, ",\"sizes\":{");
  for (int i = 0, count = 0; i < o->parameters.count; i++)
    if (is_named_size(o->parameters.items[i]))
      text_printf(out, "%s\"%s\":%" PRId64, count++ ? "," : "", o->parameters.items[i]->name, o->words[i].i);
  text_add(out, "},\"steps\":[");
  for (int i = 0; i < o->steps.count; i++) {
    const outline_step *s = &o->steps.items[i];
    add_json_finding(out, (finding){s->at, s->text});
    text_printf(out, ",\"kind\":\"%s\",\"depth\":%d", kind_names[s->kind], s->depth);
    if (s->kind == STEP_KERNEL) {
      add_member(out, ",", "schedule", s->schedule);
      add_json_findings(out, "sources", s->sources);
      add_json_findings(out, "checks", s->checks);
      add_json_findings(out, "copies", s->copies);
    }
    text_add(out, i + 1 < o->steps.count ? "}," : "}");
  }
  text_add(out, "]");
  add_json_findings(out, "notes", o->remarks);
  add_json_findings(out, "warnings", o->warnings);
  text_add(out, "}\n");
}

void explain_write_plan(text *out, const outline *o) {
  LIST(int) loops = {0};
  for (int i = 0; i <= o->steps.count; i++) {
    const outline_step *s = i < o->steps.count ? &o->steps.items[i] : NULL;
    for (; loops.count && (!s || s->depth <= loops.items[loops.count - 1]); loops.count--) text_add(out, ")");
    if (!s || s->kind == STEP_BRANCH) continue;
    if (out->length && out->data[out->length - 1] != '(') text_add(out, " ");
    text_add(out, s->kind == STEP_KERNEL ? s->schedule : kind_names[s->kind]);
    if (s->copies.count) text_add(out, "+copy");
    if (s->kind != STEP_LOOP) continue;
    text_add(out, "(");
    PUSH(out->job, loops, s->depth);
  }
}
