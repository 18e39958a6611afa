// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/recorder.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/command.h"
#include "recorder/daemon.h"
#include "recorder/drain.h"
#include "recorder/error.h"
#include "recorder/folder.h"
#include "recorder/keeper.h"
#include "recorder/listener.h"

/* The pause between passes over the rings grows to this while they are empty. */
#define MAX_PAUSE_MS 16
#define TICK_NS (100 * NS_PER_MS)
/* How long the command's leftover children get to make their first RDMA call. */
#define GRACE_NS (2 * NS_PER_S)

struct tracee {
	pid_t pid;
	struct drain drain;
};

struct recorder {
	const struct recorder_settings *settings;
	struct run run;
	struct ctf_identity identity;
	struct command command;
	struct keeper keeper;
	struct listener listener;
	struct folder folder;
	struct streams streams;
	/* For the events that the recorder writes itself. */
	struct stream *own;
	struct timebase base;
	GPtrArray *tracees;
	unsigned int processes;
	uint64_t lttng_events;
	/* Notes that could not be written when the disk was full. */
	GPtrArray *late_notes;
	uint32_t noted;
	/* When the command and every traced process had ended; 0 while one runs. */
	uint64_t quiet_since;
	bool told_of_children;
};

static void add_own(struct recorder *recorder, enum event_id id, const void *data)
{
	stream_add(recorder->own, monotonic_ns(), &(struct event_origin){getpid(), getpid()}, id,
		   data);
}

/* Each kind of note is made once. */
G_GNUC_PRINTF(3, 4)
static void note(struct recorder *recorder, uint8_t kind, const char *format, ...)
{
	struct ev_recording_note *event;
	g_autofree char *text = NULL;
	va_list args;

	if (recorder->noted & 1U << kind)
		return;
	recorder->noted |= 1U << kind;
	va_start(args, format);
	text = g_strdup_vprintf(format, args);
	va_end(args);
	recorder->settings->tell(text);
	event = g_malloc(EVENT_MAX_SIZE);
	event->note = kind;
	event->text_len = put_string(event->text, text);
	if (recorder->folder.error && !recorder->folder.closing) {
		g_ptr_array_add(recorder->late_notes, event);
		return;
	}
	add_own(recorder, EV_recording_note, event);
	stream_flush(recorder->own);
	g_free(event);
}

struct on_behalf {
	struct stream *stream;
	struct event_origin origin;
};

static void add_on_behalf(void *arg, uint64_t time, enum event_id id, const void *data)
{
	struct on_behalf *behalf = arg;

	stream_add(behalf->stream, time, &behalf->origin, id, data);
}

static void finish_tracee(struct recorder *recorder, unsigned int index, bool still_running)
{
	g_autofree struct tracee *tracee = g_ptr_array_steal_index_fast(recorder->tracees, index);
	struct drain *drain = &tracee->drain;
	struct on_behalf behalf = {recorder->own, {drain->pid, drain->pid, drain->proc}};
	uint64_t unrecorded = READ_ONCE(drain->shm->unrecorded);
	uint64_t lttng_events = READ_ONCE(drain->shm->lttng_events);

	WRITE_ONCE(drain->shm->order, SHM_CLOSED);
	timebase_advance(&recorder->base);
	drain_pass(drain, &recorder->base, true);
	if (unrecorded > MAX_BELIEVABLE_COUNT || lttng_events > MAX_BELIEVABLE_COUNT) {
		drain->damaged = true;
		unrecorded = lttng_events = 0;
	}
	recorder->lttng_events += lttng_events;
	if (unrecorded)
		stream_lose(recorder->own, monotonic_ns(), &behalf.origin, unrecorded,
			    LOSS_RING_FULL);
	if (drain->damaged)
		note(recorder, NOTE_RING_DAMAGED,
		     "pid %u wrote over the tracer's memory, so some of its events are missing or "
		     "wrong; look for a stray pointer",
		     drain->pid);
	shm_idle_queues(drain->shm, monotonic_ns(), add_on_behalf, &behalf);
	add_on_behalf(&behalf, monotonic_ns(), EV_process_end,
		      &(struct ev_process_end){still_running});
	munmap(drain->shm, shm_size(recorder->run.segments));
	drain_clear(drain);
}

static struct tracee *tracee_at(const struct recorder *recorder, unsigned int index)
{
	return recorder->tracees->pdata[index];
}

static void welcome(struct recorder *recorder, const struct arrival *arrival)
{
	struct tracee *tracee;

	recorder->processes++;
	/* The same pid again has been through an exec. */
	for (unsigned int i = recorder->tracees->len; i--;)
		if (tracee_at(recorder, i)->pid == arrival->pid)
			finish_tracee(recorder, i, false);
	if (!arrival->shm) {
		note(recorder, NOTE_NO_LANE,
		     "pid %u could not share memory with the recorder (a limit on file size or "
		     "address "
		     "space, or another release's library); only LTTng can record it",
		     arrival->hello.pid);
		return;
	}
	tracee = g_new(struct tracee, 1);
	tracee->pid = arrival->pid;
	drain_init(&tracee->drain, arrival->shm, recorder->run.segments, arrival->hello.pid,
		   arrival->hello.proc, &recorder->streams);
	g_ptr_array_add(recorder->tracees, tracee);
}

static void welcome_all(struct recorder *recorder)
{
	struct arrival arrival;

	while (listener_next(&recorder->listener, &arrival))
		welcome(recorder, &arrival);
}

static size_t drain_all(struct recorder *recorder)
{
	size_t bytes = 0;

	timebase_advance(&recorder->base);
	for (unsigned int i = 0; i < recorder->tracees->len; i++)
		bytes += drain_pass(&tracee_at(recorder, i)->drain, &recorder->base, false);
	return bytes;
}

static void finish_ended(struct recorder *recorder)
{
	for (unsigned int i = recorder->tracees->len; i--;)
		if (kill(tracee_at(recorder, i)->pid, 0) && errno == ESRCH)
			finish_tracee(recorder, i, false);
}

/* With every event sent through the rings, LTTng stops writing too, and each is counted. */
static void mind_the_disk(struct recorder *recorder)
{
	int error = recorder->folder.error;

	if (!error)
		return;
	note(recorder, NOTE_DISK_FULL,
	     "stopped writing the trace: %s; later events are counted as lost. Record elsewhere "
	     "with -o, or less with --max-size, --flight or --events",
	     error == ENOSPC ? "the disk is nearly full" : g_strerror(error));
	for (unsigned int i = 0; i < recorder->tracees->len; i++)
		WRITE_ONCE(tracee_at(recorder, i)->drain.shm->order, SHM_DIVERT);
}

static bool is_over(struct recorder *recorder)
{
	const struct command *command = &recorder->command;

	if (command->interrupted || (command->ended && command->childless))
		return true;
	if (!command->ended)
		return false;
	if (!recorder->quiet_since || recorder->tracees->len) {
		if (recorder->tracees->len && !recorder->told_of_children)
			recorder->settings->tell("the command has ended; still recording the "
						 "processes that it left. Interrupt to stop");
		recorder->told_of_children |= recorder->tracees->len;
		recorder->quiet_since = recorder->base.time;
	}
	return recorder->base.time - recorder->quiet_since > GRACE_NS;
}

static void follow(struct recorder *recorder)
{
	struct pollfd sources[] = {{recorder->command.signals, POLLIN},
				   {recorder->listener.fd, POLLIN}};
	uint64_t next_tick = 0;
	int pause_ms = 1;

	do {
		bool reaped;

		poll(sources, G_N_ELEMENTS(sources), pause_ms);
		reaped = sources[0].revents && command_poll(&recorder->command);
		welcome_all(recorder);
		pause_ms = drain_all(recorder) ? 1 : MIN(2 * pause_ms, MAX_PAUSE_MS);
		if (reaped || recorder->base.time >= next_tick)
			finish_ended(recorder);
		if (recorder->base.time >= next_tick) {
			next_tick = recorder->base.time + TICK_NS;
			folder_check_room(&recorder->folder);
			streams_flush(&recorder->streams);
		}
		mind_the_disk(recorder);
	} while (!is_over(recorder));
}

static void write_last_words(struct recorder *recorder)
{
	int status = recorder->command.wait_status;

	streams_flush(&recorder->streams);
	mind_the_disk(recorder);
	recorder->folder.closing = true;
	if (recorder->streams.refused)
		stream_lose(recorder->own, monotonic_ns(),
			    &(struct event_origin){getpid(), getpid()}, recorder->streams.refused,
			    LOSS_DISK_FULL);
	recorder->streams.refused = 0;
	for (unsigned int i = 0; i < recorder->late_notes->len; i++)
		add_own(recorder, EV_recording_note, recorder->late_notes->pdata[i]);
	add_own(recorder, EV_recording_end,
		&(struct ev_recording_end){WIFEXITED(status) ? WEXITSTATUS(status) : 0,
					   WIFSIGNALED(status) ? WTERMSIG(status) : 0,
					   recorder->lttng_events});
	stream_flush(recorder->own);
}

static void finish(struct recorder *recorder, struct recorder_outcome *outcome)
{
	g_autoptr(GError) error = NULL;
	uint64_t discarded;

	welcome_all(recorder);
	listener_close(&recorder->listener);
	finish_ended(recorder);
	if (recorder->command.pid && !recorder->command.childless)
		note(recorder, NOTE_LEFT_RUNNING,
		     "some of the command's children are still running; what they do from now on "
		     "is "
		     "not in the trace");
	while (recorder->tracees->len)
		finish_tracee(recorder, 0, true);
	streams_flush(&recorder->streams);
	if (!keeper_finish(&recorder->keeper, &discarded, &error))
		note(recorder, NOTE_LTTNG_FAILED, "%s; any events that it held are counted as lost",
		     error->message);
	write_last_words(recorder);
	*outcome = (struct recorder_outcome){
		recorder->command.wait_status,
		recorder->processes,
		recorder->streams.events + recorder->lttng_events -
			MIN(discarded, recorder->lttng_events),
		recorder->streams.lost + recorder->streams.refused + discarded,
		recorder->streams.overflowed || discarded,
	};
}

static bool plan_run(struct recorder *recorder, GError **error)
{
	const struct recorder_settings *settings = recorder->settings;
	uint64_t random[2];

	if (getrandom(random, sizeof(random), 0) != sizeof(random))
		return FAIL(error, "cannot get random bytes: %s", g_strerror(errno));
	recorder->run = (struct run){
		/* LTTng's filters compare signed numbers, and 0 is "no recorder". */
		.token = random[0] >> 1 | 1,
		.secret = random[1],
		.uid = geteuid(),
		.options = settings->options,
		.classes = settings->classes,
		.segments = (settings->buffer_size - 1) / SHM_SEGMENT_SIZE + 1,
		.counter = counter_is_usable(),
	};
	return identity_of_host(&recorder->identity, error);
}

/* The rings can carry every event, so only --lttng-only has to give up when LTTng will not start. */
static bool start_lttng(struct recorder *recorder, const char *lane, GError **error)
{
	g_autofree char *output = g_build_filename(recorder->settings->path, "lttng", NULL);
	struct session session = {recorder->run, output,
				  .clock_offset = recorder->identity.clock_offset};
	g_autoptr(GError) failure = NULL;

	if (recorder->run.options & OPTION_LANE_ONLY)
		return true;
	if (!daemon_is_installed())
		return FAIL(error, "LTTng is missing: there is no lttng-sessiond in PATH; install "
				   "the lttng-tools package");
	if (keeper_start(&recorder->keeper, &session, lane, &failure))
		return true;
	if (recorder->run.options & OPTION_LTTNG_ONLY)
		return FAIL(error, "%s", failure->message);
	note(recorder, NOTE_LTTNG_FAILED, "%s; every event takes the fast lane instead",
	     failure->message);
	recorder->run.options |= OPTION_LANE_ONLY;
	return true;
}

static void announce(struct recorder *recorder)
{
	g_autofree char *command = g_strjoinv(" ", recorder->settings->argv);
	g_autofree struct ev_recording_start *start = g_malloc(EVENT_MAX_SIZE);
	const char *obstacle = command_preload_obstacle(&recorder->command);

	*start = (struct ev_recording_start){TRACE_FORMAT, recorder->run.options,
					     recorder->run.classes};
	start->command_len = put_string(start->command, command);
	add_own(recorder, EV_recording_start, start);
	stream_flush(recorder->own);
	if (obstacle)
		note(recorder, NOTE_NOT_PRELOADED, "%s cannot be traced: %s",
		     recorder->command.path, obstacle);
}

static bool start(struct recorder *recorder, GError **error)
{
	g_autofree char *lane = g_build_filename(recorder->settings->path, "lane", NULL);
	struct command *command = &recorder->command;
	char run[128];

	if (!command_prepare(command, recorder->settings->argv, error) ||
	    !plan_run(recorder, error) ||
	    !folder_create(&recorder->folder, lane, &recorder->identity, error))
		return false;
	announce(recorder);
	/* The keeper comes first, so that it does not hold the socket open. */
	if (!start_lttng(recorder, lane, error) ||
	    !listener_open(&recorder->listener, &recorder->run, error))
		return false;
	run_format(&recorder->run, run, sizeof(run));
	command_setenv(command, RUN_VARIABLE, run);
	if (recorder->keeper.home)
		command_setenv(command, "LTTNG_HOME", recorder->keeper.home);
	if (recorder->run.options & OPTION_LOSSLESS)
		command_setenv(command, "LTTNG_UST_ALLOW_BLOCKING", "1");
	timebase_init(&recorder->base, recorder->run.counter);
	return command_start(command, error);
}

bool recorder_run(const struct recorder_settings *settings, struct recorder_outcome *outcome,
		  GError **error)
{
	struct recorder recorder = {
		settings,
		.keeper.socket = -1,
		.folder.fd = -1,
		.tracees = g_ptr_array_new(),
		.late_notes = g_ptr_array_new_with_free_func(g_free),
	};
	uint64_t discarded;
	bool started;

	streams_init(&recorder.streams, &recorder.folder.sink);
	recorder.own = stream_take(&recorder.streams, 0);
	started = start(&recorder, error);
	if (started) {
		follow(&recorder);
		finish(&recorder, outcome);
	}
	keeper_finish(&recorder.keeper, &discarded, NULL);
	listener_close(&recorder.listener);
	command_clear(&recorder.command);
	folder_close(&recorder.folder);
	streams_clear(&recorder.streams);
	g_ptr_array_unref(recorder.tracees);
	g_ptr_array_unref(recorder.late_notes);
	return started;
}
