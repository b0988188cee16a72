// The example synthesiser as a plan, for tests.
#ifndef HONE_TESTS_SUPPORT_VOICE_H
#define HONE_TESTS_SUPPORT_VOICE_H

#include "hone.h"

// It sounds one note, and has one output of `block` samples. Input 0 is a u32 that sets the pitch.
hone_plan *prepare_voice(hone_ctx *in, int block);

#endif
