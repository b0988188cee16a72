// A capture as text. docs/profiling.md describes the formats.
#ifndef HONE_PROFILE_PROFILE_FORMAT_H
#define HONE_PROFILE_PROFILE_FORMAT_H

#include "base/text.h"
#include "profile/profile.h"

// The columns that every capture starts with.
#define PROFILE_COLUMNS                                                                                                \
  "idx,kind,label,work_items,bytes,queued_us,submit_us,start_us,end_us,queue_to_submit_us,submit_to_start_us,"         \
  "duration_us,host_start_us,host_end_us,host_duration_us"

enum { PROFILE_FORMAT = 1 };

void profile_write_csv(text *out, const capture *c);
void profile_write_trace(text *out, const capture *c);
void profile_write_summary(text *out, const capture *c);

// The viewer as one page, with a CSV capture inside and, if `count` is 2, the baseline to compare it with.
void profile_write_page(text *out, int count, const source_file *captures);

#endif
