// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "runtime/call.h"

#include <errno.h>
#include <stdlib.h>

#define MAX_MOVES 8

/*
 * A longjmp or a cancellation leaves an outer call behind without ending it. It is known to be over
 * once a call begins that is no deeper in the stack.
 */
static bool inside_outer_call(const void *frame)
{
	return (uintptr_t)thread.outer_call > (uintptr_t)frame;
}

#if defined(__x86_64__)
/* The next instruction, if this one is a jump, or a move between %rax or %eax and the frame. */
static const uint8_t *past_move(const uint8_t *code)
{
	int32_t distance;

	if (code[0] == 0xeb)
		return code + 2 + (int8_t)code[1];
	if (code[0] == 0xe9) {
		memcpy(&distance, code + 1, sizeof(distance));
		return code + 5 + distance;
	}
	code += code[0] == 0x48;
	return (code[0] == 0x89 || code[0] == 0x8b) && code[1] == 0x45 ? code + 3 : NULL;
}
#else
/* The next instruction, if this one is a jump, or a move between x0 or w0 and the frame. */
static const uint32_t *past_move(const uint32_t *code)
{
	if ((code[0] & 0xfc000000) == 0x14000000)
		return code + ((int32_t)(code[0] << 6) >> 6);
	return (code[0] & 0xbf8003ff) == 0xb90003e0 ? code + 1 : NULL;
}
#endif

uintptr_t skip_long_inline_verb(const void *return_address, void *const *frame)
{
	const void *end = return_address, *next;
	uintptr_t caller;

	for (int i = 0; i < MAX_MOVES && (next = past_move(end)); i++)
		end = next;
	caller = skip_inline_verb(end, frame);
	return caller == (uintptr_t)end ? (uintptr_t)return_address : caller;
}

bool call_is_inside_outer(void)
{
	return inside_outer_call(__builtin_frame_address(0));
}

void call_begin(struct call *call, enum call_id id, uint64_t caller, const void *creating)
{
	runtime_start();
	if (inside_outer_call(call))
		caller = thread.outer_caller;
	else
		thread.outer_call = NULL;
	*call = (struct call){
		.result = {.call = id, .caller = caller},
		.nested = creating && creating == thread.creating,
		.outer_creating = thread.creating,
		.start = monotonic_ns(),
	};
	if (creating)
		thread.creating = creating;
}

void call_enclose(struct call *call)
{
	if (thread.outer_call)
		return;
	thread.outer_call = call;
	thread.outer_caller = call->result.caller;
	thread.outer_id = call->result.call;
}

void call_leave(struct call *call)
{
	if (thread.outer_call == call)
		thread.outer_call = NULL;
	thread.creating = call->outer_creating;
	if (call->ended)
		errno = call->error;
}

void call_enter(struct call *call, uint32_t object_id)
{
	EMIT(call_enter, .call = call->result.call, .object_id = object_id,
	     .caller = call->result.caller);
}

int status_to_rc(int status, int error)
{
	return status == -1 && error ? -error : -abs(status);
}

struct call_result call_status(struct call *call, int status)
{
	if (!call)
		return (struct call_result){.call = CALL_adopted};
	if (!call->ended) {
		call->ended = true;
		call->error = errno;
		call->result.rc = status_to_rc(status, call->error);
		call->result.duration = monotonic_ns() - call->start;
	}
	return call->result;
}

struct call_result call_pointer(struct call *call, const void *pointer)
{
	return call_status(call, pointer ? 0 : -1);
}

int call_return(struct call *call, uint32_t object_id, int status)
{
	EMIT(call_return, .object_id = object_id, .res = call_status(call, status));
	return status;
}

bool call_fetched(struct call *call, struct event_source *source, uint32_t object_id, int status)
{
	bool empty = call_status(call, status).rc == -EAGAIN;

	if (status && !(empty && source_spinning(source)))
		call_return(call, object_id, status);
	if (source)
		WRITE_ONCE(source->spinning, empty);
	return !status;
}
