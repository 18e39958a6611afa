// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "recorder/recorder.h"

#include <errno.h>
#include <poll.h>
#include <sys/random.h>
#include <unistd.h>

#include "recorder/attach.h"
#include "recorder/cap.h"
#include "recorder/daemon.h"
#include "recorder/error.h"
#include "recorder/flight.h"
#include "recorder/kernel.h"
#include "recorder/pid.h"
#include "recorder/state.h"

/*
 * The pause between passes over the rings grows while they are empty, but slowly: traffic comes in
 * bursts, and all that a burst writes during the pause has to be held in memory.
 */
#define MAX_PAUSE_MS 16
#define QUIET_NS_PER_PAUSE_MS (128 * NS_PER_MS)
#define TICK_NS (100 * NS_PER_MS)
#define TICKS_BETWEEN_REVIEWS 5
/* How long the command's leftover children get to make their first RDMA call. */
#define GRACE_NS (2 * NS_PER_S)

static bool is_over(struct recorder *recorder)
{
	const struct command *command = &recorder->command;

	if (command->interrupted || (command->ended && command->childless))
		return true;
	if (!command->ended)
		return recorder->settings->pid && pid_has_ended(recorder->settings->pid);
	if (!recorder->quiet_since || recorder->tracees->len) {
		if (recorder->tracees->len && !recorder->told_of_children)
			recorder->settings->tell("the command has ended; still recording the "
						 "processes that it left. Interrupt to stop");
		recorder->told_of_children |= recorder->tracees->len;
		recorder->quiet_since = recorder->base.time;
	}
	return recorder->base.time - recorder->quiet_since > GRACE_NS;
}

static void answer(void *arg, enum live_request request, GByteArray *bytes)
{
	struct recorder *recorder = arg;
	struct live_answer head = {LIVE_LAYOUT,	     getpid(),		recorder->run.options,
				   recorder->flight, recorder->started, recorder->drained};
	g_autoptr(GError) error = NULL;

	g_strlcpy(head.path, recorder->settings->path, sizeof(head.path));
	g_strlcpy(head.command, recorder->start->command, sizeof(head.command));
	if (request == LIVE_SNAPSHOT && recorder->flight &&
	    !flight_save(recorder->flight, "`rdmatrace snapshot` asked for it", &error))
		g_strlcpy(head.failure, error->message, sizeof(head.failure));
	g_byte_array_set_size(bytes, sizeof(head));
	for (unsigned int i = 0; request == LIVE_COUNTERS && i < recorder->tracees->len; i++)
		watch_rows(tracee_at(recorder, i)->drain.watch, bytes);
	head.row_count = (bytes->len - sizeof(head)) / sizeof(struct live_row);
	memcpy(bytes->data, &head, sizeof(head));
}

static void tick(struct recorder *recorder, bool review)
{
	if (!recorder->flight)
		folder_check_room(&recorder->folder);
	streams_flush(&recorder->streams);
	if (recorder->kernel)
		kernel_tick(recorder->kernel);
	for (unsigned int i = 0; review && i < recorder->tracees->len; i++)
		watch_review(tracee_at(recorder, i)->drain.watch, recorder->drained,
			     recorder->flight && (recorder->run.classes & CLASS_CQ)
				     ? recorder->settings->stall_ns
				     : 0);
}

static void follow(struct recorder *recorder)
{
	struct pollfd sources[] = {{recorder->command.signals, POLLIN},
				   {recorder->listener.fd, POLLIN},
				   {recorder->server.fd, POLLIN}};
	uint64_t next_tick = 0, ticks = 0, last_event = recorder->drained;
	int pause_ms = 1;

	do {
		bool reaped, ticked;

		poll(sources, G_N_ELEMENTS(sources), pause_ms);
		reaped = sources[0].revents && command_poll(&recorder->command);
		ticked = monotonic_ns() >= next_tick;
		tracees_welcome(recorder);
		if (tracees_drain(recorder, reaped || ticked))
			last_event = monotonic_ns();
		pause_ms = MIN(1 + (monotonic_ns() - last_event) / QUIET_NS_PER_PAUSE_MS,
			       MAX_PAUSE_MS);
		if (recorder->kernel && kernel_drain(recorder->kernel))
			pause_ms = 0;
		if (ticked) {
			next_tick = recorder->drained + TICK_NS;
			tick(recorder, ++ticks % TICKS_BETWEEN_REVIEWS == 0);
		}
		/* A launcher that tears a job down follows with SIGKILL, so this cannot wait. */
		if (recorder->flight && recorder->command.asked_to_end)
			flight_signalled(recorder->flight, recorder->command.asked_to_end);
		recorder->command.asked_to_end = 0;
		live_serve(&recorder->server, answer, recorder);
		if (!recorder->flight)
			mind_the_disk(recorder);
	} while (!is_over(recorder));
}

/* Ask after the last words, which may find the disk full. */
static enum doubt doubt_of(const struct recorder *recorder)
{
	if (!recorder->notes[NOTE_LTTNG_FAILED] && !recorder->notes[NOTE_DISK_FULL])
		return DOUBT_NONE;
	if (recorder->notes[NOTE_NO_LANE])
		return DOUBT_UNCOUNTABLE;
	return recorder->lttng_events ? DOUBT_COUNTABLE : DOUBT_NONE;
}

static void finish(struct recorder *recorder, struct recorder_outcome *outcome)
{
	const struct streams *streams = &recorder->streams;
	g_autoptr(GError) error = NULL;
	uint64_t discarded;

	live_close(&recorder->server);
	tracees_welcome(recorder);
	listener_close(&recorder->listener);
	if (recorder->command.pid && !recorder->command.childless)
		note(recorder, NOTE_LEFT_RUNNING,
		     "some of the command's children are still running; what they do from now on "
		     "is not in the trace");
	tracees_finish(recorder);
	if (!keeper_finish(&recorder->keeper, &discarded, &error))
		note(recorder, NOTE_LTTNG_FAILED, "%s; any events that it held are %s",
		     error->message, recorder->settings->relay ? "lost" : "counted as lost");
	*outcome = (struct recorder_outcome){recorder->command.wait_status, recorder->processes};
	if (recorder->flight) {
		flight_finish(recorder->flight, outcome);
		outcome->doubt = doubt_of(recorder);
		return;
	}
	if (recorder->kernel)
		outcome->kernel_events = kernel_finish(recorder->kernel);
	write_last_words(recorder, recorder->own);
	/* Only the recorder's own events say which classes were left out. */
	outcome->has_trace = !recorder->settings->relay || recorder->lane_bytes || error ||
			     recorder->run.classes != CLASS_ALL;
	outcome->events =
		streams->events + recorder->lttng_events - MIN(discarded, recorder->lttng_events);
	outcome->lost = streams->lost + streams->refused + discarded;
	outcome->overflowed = streams->overflowed || discarded;
	outcome->doubt = doubt_of(recorder);
	if (recorder->cap)
		cap_discount(recorder->cap, outcome);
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
static bool start_lttng(struct recorder *recorder, GError **error)
{
	const struct recorder_settings *settings = recorder->settings;
	g_autofree char *output = g_build_filename(settings->path, "lttng", NULL);
	struct session session = {recorder->run, settings->relay ? settings->relay : output,
				  settings->relay, .clock_offset = recorder->identity.clock_offset};
	g_autoptr(GError) failure = NULL;

	if (recorder->run.options & OPTION_LANE_ONLY || (!*settings->argv && !settings->pid))
		return true;
	if (!daemon_is_installed())
		return FAIL(error, "LTTng is missing: there is no lttng-sessiond in PATH; install "
				   "the lttng-tools package");
	if (settings->pid && !attach_prepare(settings->pid, &session, error))
		return false;
	if (keeper_start(&recorder->keeper, &session, recorder->lane, &failure))
		return true;
	if (settings->relay)
		return FAIL(error, "%s; check that lttng-relayd runs at %s", failure->message,
			    settings->relay);
	if (recorder->run.options & OPTION_LTTNG_ONLY)
		return FAIL(error, "%s. To record without LTTng, %s", failure->message,
			    settings->pid ? "start the program under `rdmatrace record`"
					  : "leave out --lttng-only");
	note(recorder, NOTE_LTTNG_FAILED, "%s; every event takes the fast lane instead",
	     failure->message);
	recorder->run.options |= OPTION_LANE_ONLY;
	return true;
}

static bool begin_trace(struct recorder *recorder, GError **error)
{
	const struct recorder_settings *settings = recorder->settings;
	g_autofree char *command = settings->pid ? g_strdup_printf("--pid %d", settings->pid)
						 : g_strjoinv(" ", settings->argv);
	const char *obstacle = command_preload_obstacle(&recorder->command);

	*recorder->start = (struct ev_recording_start){TRACE_FORMAT, recorder->run.options,
						       recorder->run.classes};
	recorder->start->command_len = put_string(recorder->start->command, command);
	if (!recorder->flight) {
		if (!folder_create(&recorder->folder, recorder->lane, &recorder->identity, error))
			return false;
		recorder->cap = settings->max_size ? cap_new(recorder) : NULL;
		own_add(recorder->own, recorder->started, EV_recording_start, recorder->start);
		stream_flush(recorder->own);
	}
	if (obstacle)
		note(recorder, NOTE_NOT_PRELOADED, "%s cannot be traced: %s",
		     recorder->command.path, obstacle);
	return true;
}

static bool start(struct recorder *recorder, GError **error)
{
	struct command *command = &recorder->command;
	char run[128];

	/* The keeper comes before the sockets, so that it does not hold them open. */
	if (!command_prepare(command, recorder->settings->argv, error) ||
	    !plan_run(recorder, error) || !begin_trace(recorder, error) ||
	    (recorder->settings->kernel && !kernel_start(recorder, error)) ||
	    !start_lttng(recorder, error) ||
	    !listener_open(&recorder->listener, &recorder->run, error) ||
	    !live_listen(&recorder->server, recorder->run.token, error))
		return false;
	run_format(&recorder->run, run, sizeof(run));
	command_setenv(command, RUN_VARIABLE, run);
	if (recorder->keeper.home)
		command_setenv(command, "LTTNG_HOME", recorder->keeper.home);
	if (recorder->run.options & OPTION_LOSSLESS)
		command_setenv(command, "LTTNG_UST_ALLOW_BLOCKING", "1");
	timebase_init(&recorder->base, recorder->run.counter);
	recorder->drained = recorder->base.time;
	if (!command_start(command, error))
		return false;
	if (!command->pid)
		recorder->settings->tell("recording; interrupt to stop");
	return true;
}

static void clear(struct recorder *recorder)
{
	uint64_t discarded;

	keeper_finish(&recorder->keeper, &discarded, NULL);
	live_close(&recorder->server);
	listener_close(&recorder->listener);
	command_clear(&recorder->command);
	g_clear_pointer(&recorder->kernel, kernel_free);
	folder_close(&recorder->folder);
	streams_clear(&recorder->streams);
	g_clear_pointer(&recorder->flight, flight_free);
	g_clear_pointer(&recorder->cap, cap_free);
	g_ptr_array_unref(recorder->tracees);
	for (size_t kind = 0; kind < G_N_ELEMENTS(recorder->notes); kind++)
		g_free(recorder->notes[kind]);
	g_free(recorder->start);
	g_free(recorder->lane);
}

bool recorder_run(const struct recorder_settings *settings, struct recorder_outcome *outcome,
		  GError **error)
{
	struct recorder recorder = {
		settings,
		.keeper.socket = -1,
		.lane = g_build_filename(settings->path, "lane", NULL),
		.folder.fd = -1,
		.tracees = g_ptr_array_new(),
		.started = monotonic_ns(),
		/* With a NUL after the longest command. */
		.start = g_malloc0(EVENT_MAX_SIZE),
	};
	bool started;

	recorder.flight = settings->flight_size ? flight_new(&recorder) : NULL;
	streams_init(&recorder.streams,
		     recorder.flight ? flight_sink(recorder.flight) : &recorder.folder.sink);
	recorder.own = stream_take(&recorder.streams, 0);
	started = start(&recorder, error);
	if (started) {
		placement_init(&recorder.placement);
		follow(&recorder);
		finish(&recorder, outcome);
		placement_restore(&recorder.placement);
	}
	clear(&recorder);
	return started;
}
