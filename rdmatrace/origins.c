// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdmatrace/origins.h"

#include "model/model.h"
#include "model/symbols.h"
#include "reader/text.h"

struct origins {
	struct model *model;
	struct symbols *symbols;
	/* The offset of each event's caller, or -1. */
	ptrdiff_t caller_at[EVENT_COUNT];

	/* A copy of the request that the event failed, as the model lets go of its own. */
	bool has_failed, is_send, is_ambiguous;
	struct request failed;
};

static void on_completion(void *context, const struct completion *completion)
{
	struct origins *origins = context;

	if (!completion->wc->status || !completion->request)
		return;
	origins->has_failed = true;
	origins->is_send = completion->request->queue->is_send;
	origins->is_ambiguous = completion->ambiguous;
	origins->failed = *completion->request;
}

struct origins *origins_new(void)
{
	static const struct observer observer = {.completion = on_completion};
	struct origins *origins = g_new0(struct origins, 1);
	size_t offset;

	origins->model = model_new();
	origins->symbols = symbols_new();
	model_observe(origins->model, &observer, origins);
	for (int id = 0; id < EVENT_COUNT; id++)
		origins->caller_at[id] =
			event_field(id, "caller", &offset) ? (ptrdiff_t)offset : -1;
	return origins;
}

void origins_free(struct origins *origins)
{
	model_free(origins->model);
	symbols_free(origins->symbols);
	g_free(origins);
}

void origins_feed(struct origins *origins, const struct event *event)
{
	origins->has_failed = false;
	model_feed(origins->model, event);
}

const char *origins_caller(struct origins *origins, const struct event *event)
{
	const struct proc *proc;
	uint64_t caller;

	if (!event->process || origins->caller_at[event->id] < 0)
		return NULL;
	proc = model_procs(origins->model)->pdata[event->process->index];
	memcpy(&caller, (const char *)event->data + origins->caller_at[event->id], sizeof(caller));
	return symbols_find(origins->symbols, proc, caller)->place;
}

void origins_append_request(struct origins *origins, GString *out, uint64_t epoch, int decimals)
{
	const struct request *request = &origins->failed;

	if (!origins->has_failed)
		return;
	g_string_append_printf(
		out, " (%s%s of %s byte%s, posted at ", origins->is_ambiguous ? "probably " : "",
		origins->is_send ? text_enum(NAMES_wr_opcode, request->opcode).s : "RECV",
		text_count(request->bytes).s, request->bytes == 1 ? "" : "s");
	text_append_seconds(out, request->posted - epoch, decimals);
	g_string_append(out, " from ");
	text_append_escaped(
		out, symbols_find(origins->symbols, request->poster, request->caller)->place, -1);
	g_string_append_c(out, ')');
}
