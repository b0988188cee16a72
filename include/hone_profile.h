/* Hone's profiler: where a context's time went, and on which source lines. hone.h includes this header.
 *
 *   hone_profile_start(ctx);
 *   y = hone_apply("smooth", x);
 *   hone_profile_mark(ctx, "smoothed");
 *   ...
 *   hone_profile_stop(ctx);
 *   hone_profile_dump(ctx, "run.csv");
 *
 * Starting, stopping, clearing and marking first queue the lazy work before them, so that it lands on their earlier
 * side; so does reading a capture that is still running. Work is therefore not fused across them. An error in that
 * work stays with its values. While no capture is running, a mark does nothing. */
#include "hone.h"

#ifndef HONE_PROFILE_H
#define HONE_PROFILE_H

#ifdef __cplusplus
extern "C" {
#endif

/* Starts a capture, or continues the one that was stopped. */
HONE_API int hone_profile_start(hone_ctx *ctx);
/* Waits for the device and stops recording. The capture stays. */
HONE_API int hone_profile_stop(hone_ctx *ctx);
/* Empties the capture and restarts its time axis. One that is running goes on. */
HONE_API int hone_profile_clear(hone_ctx *ctx);
/* Adds the row `mark/NAME`, at the time when the device reaches this point. It does not wait for that. */
HONE_API int hone_profile_mark(hone_ctx *ctx, const char *name);

/* For the caller's own conversions: adds a host row from `start`, an earlier result of hone_profile_clock (monotonic
 * nanoseconds), until now. `label` starts with "read/", "write/", "copy/" or "compile/". */
HONE_API int64_t hone_profile_clock(void);
HONE_API int hone_profile_span(hone_ctx *ctx, const char *label, int64_t start, uint64_t bytes);

typedef enum hone_profile_format {
  HONE_PROFILE_CSV,     /* a row for each event */
  HONE_PROFILE_TRACE,   /* a Chrome trace, for Perfetto */
  HONE_PROFILE_PAGE,    /* the viewer, with the capture inside */
  HONE_PROFILE_SUMMARY, /* a short table for a terminal */
} hone_profile_format;

/* The capture as text, to be freed with hone_free; NULL on failure. The first call on a context measures the device's
 * peak bandwidth, with two buffers of up to 512 MiB. */
HONE_API char *hone_profile_text(hone_ctx *ctx, hone_profile_format format);
/* Writes it to a file: as a Chrome trace if `path` ends in .json, as a page if in .html, else as CSV. */
HONE_API int hone_profile_dump(hone_ctx *ctx, const char *path);

#ifdef __cplusplus
}
#endif

#endif
