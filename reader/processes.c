// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "reader/processes.h"

struct followed {
	struct process process;
	bool has_started;
	/* While a thread is between state_begin and state_end. */
	bool is_replaying;
	bool replay_is_known;
	uint32_t replay_thread;
};

static unsigned int hash_process(const void *key)
{
	const struct process *process = key;

	return process->token ^ process->pid;
}

static gboolean same_process(const void *left, const void *right)
{
	const struct process *a = left, *b = right;

	return a->host == b->host && a->pid == b->pid && a->token == b->token;
}

static void process_free(void *data)
{
	struct process *process = data;

	g_free(process->comm);
	g_free(process->cmdline);
	g_free(process);
}

void processes_init(struct processes *processes)
{
	processes->all = g_ptr_array_new_with_free_func(process_free);
	processes->by_origin = g_hash_table_new(hash_process, same_process);
}

void processes_clear(struct processes *processes)
{
	g_hash_table_unref(processes->by_origin);
	g_ptr_array_unref(processes->all);
}

static struct process *find(struct processes *processes, struct host *host, uint32_t pid,
			    uint32_t token)
{
	struct process key = {.host = host, .pid = pid, .token = token};

	return g_hash_table_lookup(processes->by_origin, &key);
}

struct process *processes_get(struct processes *processes, struct host *host, uint32_t pid,
			      uint32_t token)
{
	struct process *process = find(processes, host, pid, token);
	struct followed *followed;

	if (process)
		return process;
	followed = g_new0(struct followed, 1);
	followed->process = (struct process){
		.index = processes->all->len,
		.host = host,
		.pid = pid,
		.token = token,
		.comm = g_strdup("?"),
		.cmdline = g_strdup(""),
		.rank = -1,
	};
	g_ptr_array_add(processes->all, followed);
	g_hash_table_add(processes->by_origin, followed);
	return &followed->process;
}

static void start(struct processes *processes, struct followed *followed,
		  const struct ev_process_start *start)
{
	struct process *process = &followed->process;
	struct process *parent =
		find(processes, process->host, start->parent_pid, start->parent_proc);

	if (followed->has_started)
		return;
	followed->has_started = true;
	g_free(process->comm);
	g_free(process->cmdline);
	process->comm = g_strdup(start->comm);
	process->cmdline = g_strndup(start->cmdline, start->cmdline_len);
	process->rank = start->rank;
	/* A parent is always the older, so that no damage can make the ancestry a loop. */
	if (parent && parent->index < process->index)
		process->parent = parent;
}

bool processes_follow(struct processes *processes, struct event *event)
{
	struct followed *followed = (struct followed *)event->process;

	if (event->id == EV_state_begin) {
		followed->is_replaying = true;
		followed->replay_is_known = followed->has_started;
		followed->replay_thread = event->thread;
		return !followed->replay_is_known;
	}
	if (followed->is_replaying && event->thread == followed->replay_thread &&
	    event->id != EV_lost) {
		/* The data path is never replayed: it shows that a state_end was lost. */
		bool is_live = event_descs[event->id].fast || event_is_recorders(event->id);

		if (is_live || event->id == EV_state_end)
			followed->is_replaying = false;
		if (followed->replay_is_known && !is_live)
			return false;
		event->replayed = followed->is_replaying;
	}
	if (event->id == EV_process_start)
		start(processes, followed, event->data);
	return true;
}
