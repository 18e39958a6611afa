// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Processes: their ancestry, their modules, the calls that they are in, and what they lost. */
#include "model/internal.h"

struct host_state {
	/* The classes that some recording on this host left out. */
	uint32_t classes_off;
	/* The latest loss that could not be laid to one process. */
	uint64_t last_loss;
};

static struct host_state *host_state(struct model *model, const struct host *host)
{
	if (host->index >= model->hosts->len)
		g_array_set_size(model->hosts, host->index + 1);
	return &g_array_index(model->hosts, struct host_state, host->index);
}

void proc_note_loss(struct proc *proc, uint64_t time)
{
	proc->losses++;
	proc->last_loss = time;
	/* The return of a call, or the ack of an event, may be among what was lost. */
	g_array_set_size(proc->blocked, 0);
	g_array_set_size(proc->held, 0);
}

struct proc *proc_new(struct model *model, const struct process *process)
{
	const struct host_state *host = host_state(model, process->host);
	struct proc *proc = g_new0(struct proc, 1);

	proc->process = process;
	proc->first = proc->last = model->now;
	proc->classes = CLASS_ALL & ~host->classes_off;
	proc->modules = g_array_new(false, false, sizeof(struct module));
	proc->blocked = g_array_new(false, false, sizeof(struct blocked_call));
	proc->held = g_array_new(false, false, sizeof(struct held_event));
	proc->ids = ids_new();
	proc->qps = g_hash_table_new(NULL, NULL);
	if (host->last_loss)
		proc_note_loss(proc, host->last_loss);
	if (process->index >= model->procs->len)
		g_ptr_array_set_size(model->procs, process->index + 1);
	model->procs->pdata[process->index] = proc;
	return proc;
}

static void proc_end_objects(struct model *model, struct proc *proc)
{
	while (proc->live.tail)
		object_end(model, proc->live.tail->data, FATE_PROCESS_ENDED);
}

void proc_end(struct model *model, struct proc *proc, bool outlived_trace)
{
	if (proc->ended)
		return;
	proc->ended = model->now;
	proc->outlived_trace = outlived_trace;
	NOTIFY(model, proc_ended, proc);
	for (unsigned int i = 0; i < proc->held->len; i++)
		NOTIFY(model, cm_released, proc, &g_array_index(proc->held, struct held_event, i),
		       false);
	/* A child holds the descriptors of all its ancestors open, and so their objects. */
	for (; proc->ended && !proc->children && !proc->outlived_trace; proc = proc->parent) {
		proc_end_objects(model, proc);
		if (!proc->holds_parent)
			break;
		proc->holds_parent = false;
		proc->parent->children--;
	}
}

void proc_start(struct model *model, struct proc *proc)
{
	const struct process *parent = proc->process->parent;

	if (!parent || proc->parent || proc->ended)
		return;
	for (struct proc *up = proc_get(model, parent); up; up = up->parent)
		if (up == proc)
			return;
	proc->parent = proc_get(model, parent);
	proc->parent->children++;
	proc->holds_parent = true;
}

void proc_add_module(struct proc *proc, const struct ev_module *event)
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

void host_event(struct model *model, const struct event *event)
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
	ids_free(proc->ids);
	g_hash_table_unref(proc->qps);
	g_clear_pointer(&proc->keys[KEY_LOCAL], g_hash_table_unref);
	g_clear_pointer(&proc->keys[KEY_REMOTE], g_hash_table_unref);
	g_free(proc);
}

void procs_init(struct model *model)
{
	model->procs = g_ptr_array_new_with_free_func(proc_free);
	model->hosts = g_array_new(false, true, sizeof(struct host_state));
}

void procs_free(struct model *model)
{
	g_ptr_array_unref(model->procs);
	g_array_unref(model->hosts);
}
