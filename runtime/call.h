/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* One control-path call, from a wrapper's entry to its return. */
#ifndef RUNTIME_CALL_H
#define RUNTIME_CALL_H

#include "runtime/emit.h"
#include "runtime/symbol.h"

struct call {
	struct call_result result;
	uint64_t start;
	/* As the real function left it. It is put back when the wrapper returns. */
	int error;
	bool ended;
	/* A library passed a creation on to another of its own; the outer call records it. */
	bool nested;
	const void *outer_creating;
};

#define RETURN_ADDRESS ((uintptr_t)__builtin_return_address(0))

#if defined(__x86_64__)
#define MAX_FRAME_DISTANCE 128

/* leave; ret, or nop; leave; ret, or add $N, %rsp; pop %rbp; ret. Reads no byte past a ret. */
static inline bool is_frame_epilogue(const uint8_t *code)
{
	if (likely(code[0] != 0xc9 && code[0] != 0x90 && code[0] != 0x48))
		return false;
	if (code[0] == 0x48)
		return code[1] == 0x83 && code[2] == 0xc4 && code[4] == 0x5d && code[5] == 0xc3;
	code += code[0] == 0x90;
	return code[0] == 0xc9 && code[1] == 0xc3;
}
#else
/* A frame record lies below its function's locals, so the wrapper's own come between the two. */
#define MAX_FRAME_DISTANCE 1024

/* [nop;] ldp x29, x30, [sp], #N; ret, where N is too small for the frame to hold a request. */
static inline bool is_frame_epilogue(const uint32_t *code)
{
	code += code[0] == 0xd503201f;
	return (code[0] & 0xffc07fff) == 0xa8c07bfd && (code[0] >> 15 & 0x7f) <= 8 &&
	       code[1] == 0xd65f03c0;
}
#endif

/*
 * Many verbs are inline functions in verbs.h that call through a table. In a program built without
 * optimisation they are not inlined, and the return address would only ever name verbs.h. Such a
 * copy has a small frame and returns straight after the call, which also makes it safe to read.
 */
static inline uintptr_t skip_inline_verb(const void *return_address, void *const *frame)
{
	void *const *callers_frame = frame[0];

	if (unlikely((uintptr_t)callers_frame - (uintptr_t)frame < MAX_FRAME_DISTANCE) &&
	    is_frame_epilogue(return_address))
		return (uintptr_t)callers_frame[1];
	return (uintptr_t)return_address;
}

/* The same, at more cost, for the longer verbs that first store their result or jump to their end. */
uintptr_t skip_long_inline_verb(const void *return_address, void *const *frame);

#define SLOT_CALLER skip_long_inline_verb(__builtin_return_address(0), __builtin_frame_address(0))
#define INLINE_VERB_CALLER skip_inline_verb(__builtin_return_address(0), __builtin_frame_address(0))

void call_begin(struct call *call, enum call_id id, uint64_t caller, const void *creating);
void call_leave(struct call *call);

#define CALL_FROM(caller, name, creating) \
	struct call call __attribute__((cleanup(call_leave))); \
	call_begin(&call, CALL_##name, caller, creating)

/* Each of these begins a wrapper and declares `call`. A slot is called from an inline verb. */
#define TRACED_CALL(name) CALL_FROM(RETURN_ADDRESS, name, NULL)
#define TRACED_SLOT(name) CALL_FROM(SLOT_CALLER, name, NULL)
#define TRACED_CREATE(name, table) CALL_FROM(RETURN_ADDRESS, name, &(table))
#define TRACED_CREATE_SLOT(name, table) CALL_FROM(SLOT_CALLER, name, &(table))

/* The calls that the library makes inside this one are laid to this one's caller. */
void call_enclose(struct call *call);
bool call_is_inside_outer(void);

/* Before a call that can block for ever. */
void call_enter(struct call *call, uint32_t object_id);

/*
 * Call one of these as soon as the real function returns. A status is 0, an errno of either sign,
 * or -1 with errno set. A NULL call is that of an adopted object.
 */
struct call_result call_status(struct call *call, int status);
struct call_result call_pointer(struct call *call, const void *pointer);
/* The same as call_status(), and emits a call_return. Returns status. */
int call_return(struct call *call, uint32_t object_id, int status);

/* A status as the events hold it. */
int status_to_rc(int status, int error);

static inline bool call_is_nested(const struct call *call)
{
	return call && call->nested;
}

/*
 * Programs spin on non-blocking descriptors. After one EAGAIN from a source of events, further ones
 * are left out, as are the entries to them, until it gives something else.
 */
struct event_source {
	bool spinning;
};

static inline bool source_spinning(const struct event_source *source)
{
	return source && READ_ONCE(source->spinning);
}

/* Ends a fetch, and records its failure if that is news. True if it fetched an event. */
bool call_fetched(struct call *call, struct event_source *source, uint32_t object_id, int status);

#endif
