// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The model's observer: hands what happens to the kinds. */
#include "diagnose/kind.h"

/* How many events pass between two looks at the clock. */
#define BUDGET_STRIDE 4096

const struct kind *const kinds[] = {
#define KIND(name) &kind_##name,
#include "diagnose/kinds.def"
	NULL};

#define TELL_KINDS(hook, ...) \
	do { \
		for (const struct kind *const *kind = kinds; *kind; kind++) \
			if ((*kind)->hook) \
				(*kind)->hook(__VA_ARGS__); \
	} while (0)

#define CALL_EACH(hooks, ...) \
	do { \
		for (int n = 0; (hooks)[n]; n++) \
			(hooks)[n](__VA_ARGS__); \
	} while (0)

#define GATHER(hooks, member) \
	do { \
		for (int from = 0, to = 0; kinds[from]; from++) \
			if (kinds[from]->member) \
				(hooks)[to++] = kinds[from]->member; \
	} while (0)

static void gather_hooks(struct diagnosis *d)
{
	for (int id = 0; id < EVENT_COUNT; id++)
		GATHER(d->on[id], on[id]);
	for (int kind = 0; kind < OBJECT_KINDS; kind++)
		GATHER(d->ended[kind], ended[kind]);
	GATHER(d->returned, returned);
}

struct notes *notes_of(struct diagnosis *d, struct object *object)
{
	if (!object->data[d->slot])
		object->data[d->slot] = g_new0(struct notes, 1);
	return object->data[d->slot];
}

struct proc_notes *proc_notes_of(struct diagnosis *d, struct proc *proc)
{
	struct proc_notes *notes = proc->data[d->slot];

	if (G_LIKELY(notes))
		return notes;
	notes = proc->data[d->slot] = g_new0(struct proc_notes, 1);
	notes->tallies = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
	notes->mappings = g_array_new(false, false, sizeof(struct mapping));
	notes->netdevs = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(d->proc_notes, notes);
	return notes;
}

static void proc_notes_free(void *pointer)
{
	struct proc_notes *notes = pointer;

	g_hash_table_unref(notes->tallies);
	g_array_unref(notes->mappings);
	g_ptr_array_unref(notes->netdevs);
	ending_free(notes->ending);
	g_free(notes);
}

static void clear_scratch(struct diagnosis *d)
{
	if (d->scratch->len)
		g_ptr_array_set_size(d->scratch, 0);
}

static void on_failure(struct diagnosis *d, struct failure *failure)
{
	struct proc_notes *notes = proc_notes_of(d, failure->proc);

	/* How a wait ends when there is nothing to fetch. */
	if (failure->error == EAGAIN || failure->error == EINTR)
		if (failure->event->id == EV_call_return || failure->event->id == EV_async_event)
			return;
	d->latest = NULL;
	for (const struct kind *const *kind = kinds; *kind; kind++)
		if ((*kind)->failure && (*kind)->failure(d, failure))
			break;
	notes->last_failure = (struct failure){.proc = failure->proc,
					       .call = failure->call,
					       .error = failure->error,
					       .caller = failure->caller};
	notes->last_failure_time = failure->event->time;
	notes->last_failure_thread = failure->event->thread;
	notes->has_memlock = false;
	g_array_set_size(notes->mappings, 0);
}

static void on_refusal(struct diagnosis *d, struct failure *failure)
{
	const struct ev_post_refused *refusal = failure->event->data;

	failure->error = error_of(refusal->rc);
	failure->call = refusal->queue == QUEUE_SEND ? "posting a send" : "posting a receive";
	if (d->refused.queue) {
		failure->request = &d->refused;
		failure->caller = d->refused.caller;
	}
	on_failure(d, failure);
	d->refused.queue = NULL;
}

static void on_recorder_event(struct diagnosis *d, const struct event *event)
{
	coverage_recorder_event(d, event);
	if (event->id == EV_recording_end)
		command_ended(d, event);
}

static inline bool is_routine(const struct event *event)
{
	if (event->id == EV_cq_poll)
		return EVENT_DATA(event, cq_poll)->rc >= 0;
	if (event->id == EV_cq_arm)
		return !EVENT_DATA(event, cq_arm)->rc;
	return event_descs[event->id].fast && event->id != EV_post_refused &&
	       event->id != EV_wr_ud_addr;
}

static void on_event(void *context, const struct event *event, struct proc *proc,
		     struct object *object)
{
	struct failure failure = {.event = event, .proc = proc, .object = object};
	struct diagnosis *d = context;
	const struct call_result *result;

	if (G_LIKELY(is_routine(event)))
		return;
	d->first_host = d->first_host ?: event->host;
	d->several_hosts |= event->host != d->first_host;
	if (!proc) {
		on_recorder_event(d, event);
		return;
	}
	d->report->end = event->time;
	if (event->id == EV_bypass)
		coverage_bypass(d, event, proc);
	if (event->id == EV_cm_listen && object)
		listener_started(d, event, OBJECT_AS(cm_id, object));
	CALL_EACH(d->on[event->id], d, event, proc, object);

	result = event_result(event->id, event->data);
	if (result)
		CALL_EACH(d->returned, d, event, proc, result);
	if (event->id == EV_post_refused) {
		on_refusal(d, &failure);
	} else if (result && result->rc) {
		failure.result = result;
		failure.call = say_call(result->call);
		failure.error = error_of(result->rc);
		failure.caller = result->caller;
		on_failure(d, &failure);
	}
	clear_scratch(d);
}

static void on_ended(void *context, struct object *object)
{
	struct diagnosis *d = context;

	tally_ended(d, object);
	listener_ended(d, object);
	if (object->kind == OBJECT_QP) {
		incident_from_end(d, OBJECT_AS(qp, object));
		coverage_qp_ended(d, OBJECT_AS(qp, object));
	}
	CALL_EACH(d->ended[object->kind], d, object);
	incidents_judge(d, false);
	clear_scratch(d);
}

static void on_forgotten(void *context, struct object *object)
{
	struct diagnosis *d = context;
	struct notes *notes = object->data[d->slot];

	if (notes)
		g_free(notes->failed_before);
	g_free(notes);
}

static void on_resetting(void *context, struct qp *qp)
{
	struct diagnosis *d = context;

	incidents_judge(d, true);
	incident_from_end(d, qp);
	kind_send_queue_full.ended[OBJECT_QP](d, &qp->object);
	/* The peer may yet poll the error that explains this end's flushes. */
	if (qp->peer && !notes_of(d, &qp->peer->object)->provisional)
		notes_of(d, &qp->peer->object)->provisional = notes_of(d, &qp->object)->provisional;
	*notes_of(d, &qp->object) = (struct notes){};
}

static void on_proc_ended(void *context, struct proc *proc)
{
	TELL_KINDS(proc_ended, context, proc);
}

static void on_posted(void *context, const struct request *request)
{
	struct diagnosis *d = context;

	d->report->requests++;
	if (G_UNLIKELY(request->poster != request->queue->object->owner))
		used_after_fork_posted(d, request);
	if (G_UNLIKELY(request->queue->unacknowledged))
		drop_posted(d, request);
	if (!request->queue->is_send || opcode_consumes_receive(request->opcode))
		no_receive_posted(d, request);
	else if (G_UNLIKELY(!request->serial) && request->opcode == IBV_WR_RDMA_WRITE)
		ending_first_write(d, request);
}

static void on_request_ended(void *context, const struct request *request, enum request_end how,
			     uint64_t time, const struct completion *completion)
{
	struct diagnosis *d = context;

	/* The model takes a chain back from its end, so the last seen is the first refused. */
	if (G_LIKELY(how != REQUEST_REFUSED))
		return;
	d->refused = *request;
	d->report->requests--;
}

static void on_completion(void *context, const struct completion *completion)
{
	struct diagnosis *d = context;
	struct proc_notes *notes = proc_notes_of(d, completion->cq->object.owner);

	d->report->completions++;
	/* A QP's requests are dropped at its end, and its flushes may still be polled. */
	d->unjoined += !completion->request && completion->wc->status != IBV_WC_WR_FLUSH_ERR;
	notes->completions++;
	if (G_LIKELY(!completion->wc->status))
		notes->last_success = completion->time;
	if (G_UNLIKELY(completion->wc->status)) {
		incident_from_error(d, completion);
	} else if (completion->request && completion->qp) {
		no_receive_completed(d, completion);
		if (completion->cq->armed)
			lost_wakeup_completed(d, completion);
	}
	clear_scratch(d);
}

struct diagnosis *diagnosis_new(struct model *model, struct symbols *symbols,
				const struct trace *trace)
{
	static const struct observer observer = {
		.event = on_event,
		.created = tally_created,
		.ended = on_ended,
		.forgotten = on_forgotten,
		.resetting = on_resetting,
		.proc_ended = on_proc_ended,
		.posted = on_posted,
		.request_ended = on_request_ended,
		.completion = on_completion,
		.cm_released = slow_cm_handler_released,
		.mad = mad_timeout_exchange,
	};
	struct diagnosis *d = g_new0(struct diagnosis, 1);

	d->model = model;
	d->symbols = symbols;
	d->trace = trace;
	d->slot = model_observe(model, &observer, d);
	gather_hooks(d);
	d->report = g_new0(struct report, 1);
	d->report->findings = g_ptr_array_new_with_free_func(draft_free);
	d->report->blind_spots = g_ptr_array_new_with_free_func(g_free);
	d->drafts = g_ptr_array_new_with_free_func(draft_free);
	d->by_identity = identities_new();
	d->accounts = accounts_new();
	d->scratch = g_ptr_array_new_with_free_func(g_free);
	d->proc_notes = g_ptr_array_new_with_free_func(proc_notes_free);
	d->listeners = g_array_new(false, false, sizeof(struct listener));
	d->commands = commands_new();
	d->snapshots = g_ptr_array_new_with_free_func(g_free);
	d->unheard = g_ptr_array_new();
	d->unresolved = g_ptr_array_new();
	d->bypasses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	return d;
}

const struct report *diagnosis_finish(struct diagnosis *d)
{
	const GPtrArray *procs = model_procs(d->model);

	incidents_judge(d, true);
	for (unsigned int i = 0; i < procs->len; i++)
		if (procs->pdata[i])
			TELL_KINDS(finish, d, procs->pdata[i]);
	TELL_KINDS(conclude, d);
	drafts_publish(d);
	coverage_finish(d);
	return d->report;
}

void report_free(struct report *report)
{
	if (!report)
		return;
	g_ptr_array_unref(report->findings);
	g_ptr_array_unref(report->blind_spots);
	g_free(report->first_to_fail);
	g_free(report->order_unknown);
	g_free(report->command_failure);
	g_free(report);
}

void diagnosis_free(struct diagnosis *d)
{
	report_free(d->report);
	g_ptr_array_unref(d->drafts);
	g_hash_table_unref(d->by_identity);
	g_hash_table_unref(d->accounts);
	g_ptr_array_unref(d->scratch);
	g_ptr_array_unref(d->proc_notes);
	g_array_unref(d->listeners);
	g_array_unref(d->commands);
	g_ptr_array_unref(d->snapshots);
	g_ptr_array_unref(d->unheard);
	g_ptr_array_unref(d->unresolved);
	g_hash_table_unref(d->bypasses);
	g_free(d);
}

/* To the model, what is left unread is a loss on every host. */
static void give_up(struct model *model, const struct trace *trace)
{
	const GPtrArray *hosts = trace_hosts(trace);

	for (unsigned int i = 0; i < hosts->len; i++)
		model_feed(model, &(struct event){.time = model_now(model),
						  .id = EV_lost,
						  .host = hosts->pdata[i],
						  .data = &(struct ev_lost){}});
}

struct report *diagnose_trace(struct trace *trace, const struct event *(*next)(struct trace *trace),
			      unsigned int budget_ms)
{
	int64_t deadline = budget_ms ? g_get_monotonic_time() + budget_ms * 1000LL : INT64_MAX;
	struct symbols *symbols = symbols_new();
	struct model *model = model_new();
	struct diagnosis *d = diagnosis_new(model, symbols, trace);
	const struct event *event;
	struct report *report;

	for (unsigned int count = 1; (event = next(trace)); count++) {
		model_feed(model, event);
		if (count % BUDGET_STRIDE == 0 && g_get_monotonic_time() > deadline) {
			d->report->partial = true;
			give_up(model, trace);
			break;
		}
	}
	model_finish(model);
	diagnosis_finish(d);
	report = g_steal_pointer(&d->report);
	model_free(model);
	diagnosis_free(d);
	symbols_free(symbols);
	return report;
}
