// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Processes, and the way of each event to the file that applies it. */
#include <errno.h>

#include "model/internal.h"

struct host_state {
	/* The classes that some recording on this host left out. */
	uint32_t classes_off;
	/* The latest loss that could not be laid to one process. */
	uint64_t last_loss;
};

struct model *model_new(void)
{
	struct model *model = g_new0(struct model, 1);

	model->procs = g_ptr_array_new();
	model->hosts = g_array_new(false, true, sizeof(struct host_state));
	model->cm_pairs = g_hash_table_new(g_str_hash, g_str_equal);
	peers_init(model);
	return model;
}

unsigned int model_observe(struct model *model, const struct observer *observer, void *context)
{
	g_assert(model->observer_count < MODEL_MAX_OBSERVERS);
	model->observers[model->observer_count] = *observer;
	model->contexts[model->observer_count] = context;
	return model->observer_count++;
}

uint64_t model_start(const struct model *model)
{
	return model->start;
}

uint64_t model_now(const struct model *model)
{
	return model->now;
}

uint64_t model_ended_objects(const struct model *model)
{
	return model->ended_objects;
}

const GPtrArray *model_procs(const struct model *model)
{
	return model->procs;
}

static struct host_state *host_state(struct model *model, const struct host *host)
{
	if (host->index >= model->hosts->len)
		g_array_set_size(model->hosts, host->index + 1);
	return &g_array_index(model->hosts, struct host_state, host->index);
}

static void proc_note_loss(struct proc *proc, uint64_t time)
{
	proc->losses++;
	proc->last_loss = time;
	/* The return of a call, or the ack of an event, may be among what was lost. */
	g_array_set_size(proc->blocked, 0);
	g_array_set_size(proc->held, 0);
}

static struct proc *proc_new(struct model *model, const struct process *process)
{
	const struct host_state *host = host_state(model, process->host);
	struct proc *proc = g_new0(struct proc, 1);

	proc->process = process;
	proc->first = proc->last = model->now;
	proc->classes = CLASS_ALL & ~host->classes_off;
	proc->modules = g_array_new(false, false, sizeof(struct module));
	proc->blocked = g_array_new(false, false, sizeof(struct blocked_call));
	proc->held = g_array_new(false, false, sizeof(struct held_event));
	proc->ids = g_hash_table_new(NULL, NULL);
	proc->qps = g_hash_table_new(NULL, NULL);
	proc->keys[KEY_LOCAL] = g_hash_table_new(NULL, NULL);
	proc->keys[KEY_REMOTE] = g_hash_table_new(NULL, NULL);
	if (host->last_loss)
		proc_note_loss(proc, host->last_loss);
	if (process->index >= model->procs->len)
		g_ptr_array_set_size(model->procs, process->index + 1);
	model->procs->pdata[process->index] = proc;
	return proc;
}

static inline struct proc *proc_get(struct model *model, const struct process *process)
{
	if (G_LIKELY(process->index < model->procs->len && model->procs->pdata[process->index]))
		return model->procs->pdata[process->index];
	return proc_new(model, process);
}

static void proc_end_objects(struct model *model, struct proc *proc)
{
	while (proc->live.tail)
		object_end(model, proc->live.tail->data, FATE_PROCESS_ENDED);
}

static void proc_end(struct model *model, struct proc *proc, bool outlived_trace)
{
	if (proc->ended)
		return;
	proc->ended = model->now;
	proc->outlived_trace = outlived_trace;
	NOTIFY(model, proc_ended, proc);
	for (unsigned int i = 0; i < proc->held->len; i++)
		NOTIFY(model, cm_released, proc, &g_array_index(proc->held, struct held_event, i),
		       false);
	if (proc->parent && !--proc->parent->children && proc->parent->ended)
		proc_end_objects(model, proc->parent);
	/* A child holds its parent's descriptors open, and so its objects. */
	if (!proc->children && !outlived_trace)
		proc_end_objects(model, proc);
}

static void proc_start(struct model *model, struct proc *proc)
{
	const struct process *parent = proc->process->parent;

	if (!parent || proc->parent || proc->ended)
		return;
	for (struct proc *up = proc_get(model, parent); up; up = up->parent)
		if (up == proc)
			return;
	proc->parent = proc_get(model, parent);
	proc->parent->children++;
}

static void proc_add_module(struct proc *proc, const struct ev_module *event)
{
	g_autofree char *path = g_strndup(event->path, event->path_len);
	struct module module = {event->start, event->end, event->bias, g_intern_string(path),
				g_intern_string(event->build_id)};

	for (unsigned int i = proc->modules->len; i--;) {
		const struct module *old = &g_array_index(proc->modules, struct module, i);

		if (old->start < module.end && module.start < old->end)
			g_array_remove_index_fast(proc->modules, i);
	}
	g_array_append_val(proc->modules, module);
}

const struct module *proc_module(const struct proc *proc, uint64_t address)
{
	for (; proc; proc = proc->parent)
		for (unsigned int i = 0; i < proc->modules->len; i++) {
			const struct module *module =
				&g_array_index(proc->modules, struct module, i);

			if (module->start <= address && address < module->end)
				return module;
		}
	return NULL;
}

void proc_leave_call(struct proc *proc, uint32_t thread, enum call_id call)
{
	for (unsigned int i = proc->blocked->len; i--;) {
		const struct blocked_call *blocked =
			&g_array_index(proc->blocked, struct blocked_call, i);

		if (blocked->thread == thread && blocked->call == call)
			g_array_remove_index(proc->blocked, i);
	}
}

void proc_enter_call(struct proc *proc, const struct event *event, enum call_id call,
		     uint32_t object_id, uint64_t caller)
{
	struct blocked_call blocked = {call, event->thread, object_id, event->time, caller};

	/* A thread can leave a call unseen, by longjmp or cancellation. */
	proc_leave_call(proc, event->thread, call);
	g_array_append_val(proc->blocked, blocked);
}

static void host_event(struct model *model, const struct event *event)
{
	if (event->id == EV_recording_start) {
		host_state(model, event->host)->classes_off |=
			~EVENT_DATA(event, recording_start)->classes;
	} else if (event->id == EV_lost) {
		kernel_loss(model, event->host);
		if (EVENT_DATA(event, lost)->cause == LOSS_KERNEL)
			return;
		host_state(model, event->host)->last_loss = event->time;
		for (unsigned int i = 0; i < model->procs->len; i++) {
			struct proc *proc = model->procs->pdata[i];

			if (proc && proc->process->host == event->host)
				proc_note_loss(proc, event->time);
		}
	}
}

static struct object *control_event(struct model *model, struct proc *proc,
				    const struct event *event)
{
	const struct call_result *result = event_result(event->id, event->data);
	const struct ev_call_enter *enter = event->data;
	struct object *object;

	if (event->replayed)
		proc->joined_late = true;
	if (result && result->call == CALL_ibv_get_cq_event && result->rc == -EINTR)
		proc->interrupted = (struct blocked_call){result->call,
							  event->thread,
							  EVENT_DATA(event, call_return)->object_id,
							  event->time - result->duration,
							  result->caller,
							  event->time};
	if (result)
		proc_leave_call(proc, event->thread, result->call);

	switch (event->id) {
	case EV_process_start:
		proc_start(model, proc);
		return NULL;
	case EV_process_end:
		proc_end(model, proc, EVENT_DATA(event, process_end)->still_running);
		return NULL;
	case EV_lost:
		proc_note_loss(proc, event->time);
		return NULL;
	case EV_module:
		proc_add_module(proc, event->data);
		return NULL;
	case EV_state_end:
		if (proc->joined_late && EVENT_DATA(event, state_end)->missing)
			proc->objects_missing = true;
		return NULL;
	case EV_call_enter:
		proc_enter_call(proc, event, enter->call, enter->object_id, enter->caller);
		return proc_object(proc, enter->object_id);
	case EV_call_return:
		return proc_object(proc, EVENT_DATA(event, call_return)->object_id);
	case EV_bypass:
		object = proc_object(proc, EVENT_DATA(event, bypass)->object_id);
		if (object)
			object->bypassed = true;
		return object;
	case EV_post_refused:
		return post_refused_event(model, proc, event);
	case EV_wr_bind_mw:
		return memory_event(model, proc, event);
	default:
		break;
	}
	switch (event_descs[event->id].class) {
	case CLASS_MR:
		return memory_event(model, proc, event);
	case CLASS_CM:
		return cm_event(model, proc, event);
	case CLASS_MAD:
		return mad_event(model, proc, event);
	default:
		return verbs_event(model, proc, event);
	}
}

/* The recorder writes these on a process's behalf, perhaps after its death. */
static bool shows_life(enum event_id id)
{
	return id != EV_process_end && id != EV_cq_idle && id != EV_lost;
}

void model_feed(struct model *model, const struct event *event)
{
	struct object *object;
	struct proc *proc;

	if (G_UNLIKELY(!model->start))
		model->start = event->time;
	model->now = event->time;
	if (G_UNLIKELY(event->id == EV_kernel)) {
		kernel_event(model, event);
		return;
	}
	if (G_UNLIKELY(!event->process)) {
		host_event(model, event);
		NOTIFY(model, event, event, NULL, NULL);
		return;
	}
	proc = proc_get(model, event->process);
	if (shows_life(event->id))
		proc->last = event->time;

	switch (event->id) {
	case EV_post_send:
		post_send_event(model, proc, event);
		return;
	case EV_post_recv:
		post_recv_event(model, proc, event, OBJECT_QP);
		return;
	case EV_post_srq_recv:
		post_recv_event(model, proc, event, OBJECT_SRQ);
		return;
	case EV_post_wq_recv:
		post_recv_event(model, proc, event, OBJECT_WQ);
		return;
	case EV_completion:
		completion_event(model, proc, event);
		return;
	default:
		if (event_descs[event->id].class == CLASS_CQ)
			object = cq_event(model, proc, event);
		else
			object = control_event(model, proc, event);
		if (G_UNLIKELY(model->kernels))
			kernel_mirror(model, event, object);
		NOTIFY(model, event, event, proc, object);
	}
}

void model_finish(struct model *model)
{
	for (unsigned int i = 0; i < model->procs->len; i++)
		if (model->procs->pdata[i])
			proc_end(model, model->procs->pdata[i], true);
	for (unsigned int i = model->procs->len; i--;)
		if (model->procs->pdata[i])
			proc_end_objects(model, model->procs->pdata[i]);
}

static void proc_free(void *pointer)
{
	struct proc *proc = pointer;

	if (!proc)
		return;
	g_array_unref(proc->modules);
	g_array_unref(proc->blocked);
	g_array_unref(proc->held);
	g_hash_table_unref(proc->ids);
	g_hash_table_unref(proc->qps);
	g_hash_table_unref(proc->keys[KEY_LOCAL]);
	g_hash_table_unref(proc->keys[KEY_REMOTE]);
	g_free(proc);
}

void model_free(struct model *model)
{
	for (unsigned int i = 0; i < model->observer_count; i++)
		model->observers[i] = (struct observer){.forgotten = model->observers[i].forgotten};
	model_finish(model);
	for (unsigned int kind = 0; kind < OBJECT_KINDS; kind++)
		while (model->remembered[kind].head)
			object_put(model, g_queue_pop_head_link(&model->remembered[kind])->data);
	requests_free(model);
	peers_free(model);
	g_ptr_array_set_free_func(model->procs, proc_free);
	g_ptr_array_unref(model->procs);
	g_clear_pointer(&model->kernels, g_ptr_array_unref);
	g_array_unref(model->hosts);
	g_hash_table_unref(model->cm_pairs);
	g_free(model);
}
