// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The LTTng-UST tracepoint providers. LTTng's macros would need every event spelled out a second
 * time, so the structures that they expand to are filled in from event_descs instead. Those are
 * the ABI between LTTng-UST and every provider ever compiled, and are versioned by struct_size.
 */
#include "runtime/probes.h"

#include <lttng/tracepoint.h>
#include <lttng/urcu/urcu-ust.h>
#include <lttng/ust-events.h>
#include <lttng/ust-fork.h>
#include <lttng/ust-ringbuffer-context.h>
#include <stdlib.h>

#include "events/shm.h"

#define SIGNATURE "const struct firing *, firing"
#define MAX_FIELDS 48
#define MAX_PROVIDERS 8

/* Exported by LTTng-UST for its own fd wrapper and for every provider, but in no installed header. */
int lttng_ust_safe_close_fd(int fd, int (*close_fn)(int fd));
int lttng_ust_safe_closefrom_fd(int lowest, int (*close_fn)(int fd));
int lttng_ust_tracepoint_module_register(struct lttng_ust_tracepoint *const *tracepoints,
					 int count);

struct firing {
	const struct event_desc *desc;
	uint64_t run;
	const struct event_origin *origin;
	const char *data;
};

typedef void probe_fn(void *event, const struct firing *firing);

struct field {
	struct lttng_ust_event_field field;
	struct lttng_ust_type_integer integer;
	union {
		struct lttng_ust_type_enum enumeration;
		struct lttng_ust_type_array array;
		struct lttng_ust_type_sequence sequence;
	};
};

struct event {
	struct lttng_ust_event_desc desc;
	struct lttng_ust_tracepoint_class class;
	const struct lttng_ust_event_field *fields[MAX_FIELDS];
};

struct provider {
	struct lttng_ust_probe_desc desc;
	const struct lttng_ust_event_desc *events[EVENT_COUNT];
};

static struct event events[EVENT_COUNT];
static struct provider providers[MAX_PROVIDERS];
static struct lttng_ust_enum_desc enums[NAMES_COUNT];
static struct lttng_ust_tracepoint *tracepoints;
static struct field *unused_fields;
static void (*session_started)(void);

/* A filter sees an integer as one word, and an array as its length and address. */
static uint64_t *push_fields(uint64_t *stack, const struct field_desc *fields, const char *at)
{
	for_each_field(field, fields) {
		if (field->format == FORMAT_TEXT) {
			*stack++ = field->size;
			*stack++ = (uintptr_t)at;
		} else {
			*stack++ = field_value(field, at);
		}
		at += field->size;
	}
	return stack;
}

static void push_tail(uint64_t *stack, const struct firing *firing)
{
	size_t count = event_tail_count(firing->desc, firing->data);
	const char *at = firing->data + firing->desc->size;

	/* A string is one array, for which the first round serves. */
	for_each_field(field, sge_fields) {
		*stack++ = count;
		*stack++ = (uintptr_t)at;
		at += count * field->size;
	}
}

static void push_firing(uint64_t *stack, const struct firing *firing)
{
	*stack++ = firing->run;
	stack = push_fields(stack, origin_fields, (const char *)firing->origin);
	push_tail(push_fields(stack, firing->desc->fields, firing->data), firing);
}

static void write_event(struct lttng_ust_event_recorder *recorder, const struct firing *firing,
			struct lttng_ust_probe_ctx *probe_ctx)
{
	const struct lttng_ust_channel_buffer_ops *ops = recorder->chan->ops;
	size_t size = event_size(firing->desc, firing->data);
	struct lttng_ust_ring_buffer_ctx ctx;

	lttng_ust_ring_buffer_ctx_init(&ctx, recorder, sizeof(*firing->origin) + size, 1,
				       probe_ctx);
	if (ops->event_reserve(&ctx) < 0)
		return;
	ops->event_write(&ctx, firing->origin, sizeof(*firing->origin), 1);
	ops->event_write(&ctx, firing->data, size, 1);
	ops->event_commit(&ctx);
}

static bool is_active(const struct lttng_ust_event_common *event)
{
	const struct lttng_ust_event_recorder *recorder = event->child;

	if (!READ_ONCE(event->enabled))
		return false;
	return event->type != LTTNG_UST_EVENT_TYPE_RECORDER ||
	       (READ_ONCE(recorder->chan->parent->enabled) &&
		READ_ONCE(recorder->chan->parent->session->active));
}

/* Called once for each session or trigger that has enabled the event. */
static void probe(void *arg, const struct firing *firing)
{
	struct lttng_ust_probe_ctx ctx = {sizeof(ctx), __builtin_return_address(0)};
	struct lttng_ust_event_common *event = arg;
	bool filtered = READ_ONCE(event->eval_filter);
	uint64_t stack[2 * MAX_FIELDS];

	if (!is_active(event))
		return;
	if (filtered || event->type == LTTNG_UST_EVENT_TYPE_NOTIFIER)
		push_firing(stack, firing);
	if (filtered &&
	    event->run_filter(event, (char *)stack, &ctx, NULL) != LTTNG_UST_EVENT_FILTER_ACCEPT)
		return;
	if (event->type == LTTNG_UST_EVENT_TYPE_RECORDER) {
		write_event(event->child, firing, &ctx);
	} else {
		struct lttng_ust_event_notifier *notifier = event->child;
		struct lttng_ust_notification_ctx notification = {
			sizeof(notification), READ_ONCE(notifier->eval_capture)};

		notifier->notification_send(notifier, (char *)stack, &ctx, &notification);
	}
}

static void fire(enum event_id id, uint64_t run, const struct event_origin *origin,
		 const void *data)
{
	const struct firing firing = {&event_descs[id], run, origin, data};

	lttng_ust_urcu_read_lock();
	for (const struct lttng_ust_tracepoint_probe *p = LOAD_ACQUIRE(tracepoints[id].probes);
	     p && p->func; p++)
		((probe_fn *)p->func)(p->data, &firing);
	lttng_ust_urcu_read_unlock();
}

/* Fields are byte-aligned, so that an event's struct is its payload on every architecture. */
static struct field *add_integer(struct event *event, const struct field_desc *desc)
{
	struct field *field = unused_fields++;

	field->integer = (struct lttng_ust_type_integer){
		.parent.type = lttng_ust_type_integer,
		.struct_size = sizeof(field->integer),
		.size = desc->format == FORMAT_TEXT ? 8 : 8 * desc->size,
		.alignment = 8,
		.signedness = desc->format == FORMAT_SIGNED,
		.base = desc->format == FORMAT_HEX || desc->format == FORMAT_FLAGS ? 16 : 10,
	};
	field->field.struct_size = sizeof(field->field);
	field->field.name = desc->name;
	field->field.type = &field->integer.parent;
	event->fields[event->class.nr_fields++] = &field->field;
	return field;
}

static void add_field(struct event *event, const struct field_desc *desc)
{
	struct field *field = add_integer(event, desc);

	if (desc->format == FORMAT_ENUM) {
		field->enumeration = (struct lttng_ust_type_enum){
			.parent.type = lttng_ust_type_enum,
			.struct_size = sizeof(field->enumeration),
			.desc = &enums[desc->names],
			.container_type = &field->integer.parent,
		};
		field->field.type = &field->enumeration.parent;
	} else if (desc->format == FORMAT_TEXT) {
		field->array = (struct lttng_ust_type_array){
			.parent.type = lttng_ust_type_array,
			.struct_size = sizeof(field->array),
			.elem_type = &field->integer.parent,
			.length = desc->size,
			.encoding = lttng_ust_string_encoding_UTF8,
		};
		field->field.type = &field->array.parent;
	}
}

static void add_sequence(struct event *event, const struct field_desc *desc, const char *count)
{
	struct field *field = add_integer(event, desc);

	field->sequence = (struct lttng_ust_type_sequence){
		.parent.type = lttng_ust_type_sequence,
		.struct_size = sizeof(field->sequence),
		.length_name = count,
		.elem_type = &field->integer.parent,
		.encoding = desc->format == FORMAT_TEXT ? lttng_ust_string_encoding_UTF8
							: lttng_ust_string_encoding_none,
	};
	field->field.type = &field->sequence.parent;
}

static void add_fields(struct event *event, const struct event_desc *desc)
{
	const char *count = NULL;

	add_integer(event, &(struct field_desc){"run", 8, FORMAT_HEX})->field.nowrite = 1;
	for_each_field(field, origin_fields)
		add_field(event, field);
	for_each_field(field, desc->fields) {
		add_field(event, field);
		count = field->name;
	}
	if (desc->tail == TAIL_STRING)
		add_sequence(event, &(struct field_desc){desc->tail_name, 1, FORMAT_TEXT}, count);
	if (desc->tail == TAIL_SGES)
		for_each_field(field, sge_fields)
			add_sequence(event, field, count);
}

static struct provider *provider_named(const char *name)
{
	struct provider *provider = providers;

	while (provider->desc.provider_name && strcmp(provider->desc.provider_name, name) != 0)
		provider++;
	provider->desc.struct_size = sizeof(provider->desc);
	provider->desc.provider_name = name;
	provider->desc.event_desc = provider->events;
	provider->desc.major = LTTNG_UST_PROVIDER_MAJOR;
	provider->desc.minor = LTTNG_UST_PROVIDER_MINOR;
	return provider;
}

static void add_event(enum event_id id)
{
	const struct event_desc *desc = &event_descs[id];
	struct provider *provider = provider_named(desc->provider);
	struct event *event = &events[id];

	event->class = (struct lttng_ust_tracepoint_class){
		.struct_size = sizeof(event->class),
		.fields = event->fields,
		.probe_callback = (void (*)(void))probe,
		.signature = SIGNATURE,
		.probe_desc = &provider->desc,
	};
	event->desc = (struct lttng_ust_event_desc){
		.struct_size = sizeof(event->desc),
		.event_name = desc->name,
		.probe_desc = &provider->desc,
		.tp_class = &event->class,
	};
	add_fields(event, desc);
	provider->events[provider->desc.nr_events++] = &event->desc;
	tracepoints[id].struct_size = sizeof(tracepoints[id]);
	tracepoints[id].provider_name = desc->provider;
	tracepoints[id].event_name = desc->name;
	tracepoints[id].signature = SIGNATURE;
}

static bool add_enum(enum names_id id)
{
	const struct name_table *names = &name_tables[id];
	struct lttng_ust_enum_entry *entries =
		calloc(names->count, sizeof(*entries) + sizeof(void *));
	const struct lttng_ust_enum_entry **list;

	if (!entries)
		return false;
	list = (void *)(entries + names->count);
	for (unsigned int i = 0; i < names->count; i++) {
		entries[i].struct_size = sizeof(*entries);
		entries[i].start.value = entries[i].end.value = names->rows[i].value;
		entries[i].string = names->rows[i].word;
		list[i] = &entries[i];
	}
	enums[id] = (struct lttng_ust_enum_desc){sizeof(enums[id]), names->name, list, names->count,
						 &providers[0].desc};
	return true;
}

static void on_statedump_end(void *data, struct lttng_ust_session *session)
{
	session_started();
}

static void start(struct lttng_ust_tracepoint *all, void (*on_session)(void))
{
	static struct lttng_ust_tracepoint *list[EVENT_COUNT];
	/* Only the pages that are used are ever touched. */
	static struct field fields[EVENT_COUNT * MAX_FIELDS];

	tracepoints = all;
	session_started = on_session;
	unused_fields = fields;
	for (int id = NAMES_none + 1; id < NAMES_COUNT; id++)
		if (!add_enum(id))
			return;
	for (int id = 0; id < EVENT_COUNT; id++) {
		add_event(id);
		list[id] = &all[id];
	}
	lttng_ust_tracepoint_module_register(list, EVENT_COUNT);
	for (struct provider *provider = providers; provider->desc.nr_events; provider++)
		lttng_ust_probe_register(&provider->desc);
	lttng_ust_tracepoint_provider_register("lttng_ust_statedump", "end",
					       (void (*)(void))on_statedump_end, NULL,
					       "struct lttng_ust_session *, session");
}

__attribute__((visibility("default"))) const struct probes rdmatrace_probes = {
	.layout = shm_layout,
	.start = start,
	.fire = fire,
	.before_fork = lttng_ust_before_fork,
	.after_fork_parent = lttng_ust_after_fork_parent,
	.after_fork_child = lttng_ust_after_fork_child,
	.safe_close = lttng_ust_safe_close_fd,
	.safe_closefrom = lttng_ust_safe_closefrom_fd,
};
