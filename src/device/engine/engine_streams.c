// Works on a caller's stream and in a caller's memory, for the length of one call.
#include "device/engine/engine_state.h"

void engine_set_offers(engine *e, engine_offer *offers, int count) {
  e->offers = offers;
  e->offer_count = count;
}

buffer *engine_take_offer(engine *e, uint64_t bytes, int result) {
  for (int i = 0; i < e->offer_count; i++) {
    engine_offer *offer = &e->offers[i];
    if (!offer->memory || offer->bytes != bytes || offer->result != result) continue;
    buffer *taken = engine_wrap(e, offer->memory, bytes, NULL, NULL, &(failure){0});
    offer->memory = NULL;
    return taken;
  }
  return NULL;
}

// What a capture cannot hold, such as an upload, is done at once on Hone's own stream. So the call is first recorded.
bool engine_borrow_stream(engine *e, void *stream, bool *is_captured, failure *why) {
  device *d = e->device;
  bundle_issue(e);
  if (!d->calls->borrow_stream(d, stream, is_captured, why)) return false;
  e->is_on_callers_stream = true;
  if (!*is_captured || engine_start_recording(e, why)) return true;
  engine_return_stream(e, why);
  return false;
}

void engine_return_stream(engine *e, failure *why) {
  device *d = e->device;
  bundle_settle(e, why);
  if (e->recording) recording_hand_over(e, why);
  d->calls->return_stream(d);
  e->is_on_callers_stream = false;
}
