// The interpreter's counted buffers.
#include <string.h>

#include "interp/machine.h"

interp_buffer *interp_borrow(interp_machine *m, void *elements, int64_t count) {
  interp_buffer *buffer = mem_alloc(sizeof *buffer);
  if (!buffer) job_fail(m->job, FAILURE_MEMORY, (position){0}, "out of memory");
  *buffer = (interp_buffer){.elements = elements, .count = count, .owners = 1, .borrowed = true, .next = m->buffers};
  if (m->buffers) m->buffers->previous = buffer;
  m->buffers = buffer;
  return buffer;
}

interp_buffer *interp_allocate(interp_machine *m, int64_t count, size_t size) {
  interp_buffer *buffer = interp_borrow(m, NULL, count);
  buffer->borrowed = false;
  int64_t bytes = 0, limit = m->options.max_array_bytes;
  if (!__builtin_mul_overflow(count, size, &bytes) && (!limit || bytes <= limit))
    buffer->elements = mem_alloc((size_t)bytes);
  if (!buffer->elements)
    job_fail(m->job, FAILURE_MEMORY, (position){0}, "out of memory for an array of %lld elements", (long long)count);
  return buffer;
}

static void destroy(interp_buffer *buffer) {
  if (!buffer->borrowed) mem_free(buffer->elements);
  mem_free(buffer);
}

void interp_release(interp_machine *m, interp_buffer *buffer) {
  if (!buffer || --buffer->owners > 0) return;
  *(buffer->previous ? &buffer->previous->next : &m->buffers) = buffer->next;
  if (buffer->next) buffer->next->previous = buffer->previous;
  destroy(buffer);
}

void interp_release_all(interp_machine *m) {
  while (m->buffers) {
    interp_buffer *next = m->buffers->next;
    destroy(m->buffers);
    m->buffers = next;
  }
}

int64_t interp_element_count(interp_machine *m, const interp_slot *frame, const interp_operand *array) {
  int64_t count = 1;
  bool too_many = false;
  for (int axis = 0; axis < array->rank; axis++) {
    int64_t size = frame[array->sizes[axis]].word.i;
    if (size < 0) interp_broken(m, NULL, "a negative size");
    if (size == 0) return 0;
    too_many |= __builtin_mul_overflow(count, size, &count);
  }
  if (too_many || count >= IR_SIZE_LIMIT)
    job_fail(m->job, FAILURE_MEMORY, (position){0}, "out of memory for an array of 2^48 elements or more");
  return count;
}

interp_buffer *interp_make(interp_machine *m, interp_slot *frame, const interp_operand *array) {
  int64_t count = interp_element_count(m, frame, array);
  return frame[array->slot].buffer = interp_allocate(m, count, (size_t)ir_type_size(array->type));
}

interp_slot interp_take(interp_slot *frame, const interp_operand *operand) {
  interp_slot value = frame[operand->slot];
  if (!operand->counted) return value;
  if (operand->last)
    frame[operand->slot].buffer = NULL;
  else
    value.buffer->owners++;
  return value;
}

interp_buffer *interp_take_unique(interp_machine *m, interp_slot *frame, const interp_operand *array) {
  interp_buffer *old = interp_take(frame, array).buffer;
  if (old->owners == 1 && !old->borrowed) return old;
  size_t size = (size_t)ir_type_size(array->type);
  interp_buffer *copy = interp_allocate(m, old->count, size);
  if (old->count) memcpy(copy->elements, old->elements, (size_t)old->count * size);
  interp_release(m, old);
  return copy;
}
