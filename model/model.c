// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The way of each event to the file that applies it. */
#include <errno.h>

#include "model/internal.h"

struct model *model_new(void)
{
	struct model *model = g_new0(struct model, 1);

	model->cm_pairs = g_hash_table_new(g_str_hash, g_str_equal);
	procs_init(model);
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
	case EV_process_exit:
		proc->exit = EVENT_DATA(event, process_exit)->abrupt ? EXIT_ABRUPT : EXIT_CALLED;
		proc->exit_status = EVENT_DATA(event, process_exit)->exit_status;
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
	return !event_is_recorders(id) && id != EV_cq_idle;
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

void model_free(struct model *model)
{
	for (unsigned int i = 0; i < model->observer_count; i++)
		model->observers[i] = (struct observer){.forgotten = model->observers[i].forgotten};
	model_finish(model);
	for (unsigned int kind = 0; kind < OBJECT_KINDS; kind++)
		while (model->remembered[kind].head)
			object_put(model, g_queue_pop_head_link(&model->remembered[kind])->data);
	pool_clear(&model->pool);
	requests_free(model);
	peers_free(model);
	procs_free(model);
	g_clear_pointer(&model->kernels, g_ptr_array_unref);
	g_hash_table_unref(model->cm_pairs);
	g_free(model);
}
