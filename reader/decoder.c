// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Runs in the child of import.c, which exits afterwards and so frees nothing. The sink merges the
 * streams itself: babeltrace2's muxer would end them all at the first error in one.
 */
#include "reader/convert.h"
#include "reader/import.h"
#include "reader/salvage.h"
#include "reader/stream.h"

struct stream {
	struct source source;
	const char *path;
	/* Its trace has `lost` events, which CTF's counts only repeat. */
	bool counts_own_losses;
	/* What to say when it ends. */
	char *fault;
	const bt_port_output *port;
	bt_message_iterator *iterator;
	bt_message_array_const batch;
	uint64_t batch_size;
	uint64_t batch_next;
	char data[EVENT_MAX_SIZE];
};

struct decoder {
	bt_graph *graph;
	GPtrArray *streams;
	GArray *salvaged;
	FILE *out;
};

static const bt_component_class_source *ctf_class;

bool decoder_load(void)
{
	static const bt_plugin *plugin;

	if (!ctf_class && bt_plugin_find("ctf", BT_TRUE, BT_FALSE, BT_TRUE, BT_TRUE, BT_FALSE,
					 &plugin) == BT_PLUGIN_FIND_STATUS_OK)
		ctf_class = bt_plugin_borrow_source_component_class_by_name_const(plugin, "fs");
	return ctf_class;
}

static void set_time(struct source *source, const bt_clock_snapshot *snapshot)
{
	int64_t ns;

	if (bt_clock_snapshot_get_ns_from_origin(snapshot, &ns) ==
	    BT_CLOCK_SNAPSHOT_GET_NS_FROM_ORIGIN_STATUS_OK)
		source->time = ns;
	else
		bt_current_thread_clear_error();
}

static void take_discarded_events(struct stream *stream, const bt_message *message)
{
	const bt_stream *of = bt_message_discarded_events_borrow_stream_const(message);
	struct ctf_packet first;
	uint64_t count;

	/* babeltrace2 gives no number for what was discarded before a stream's first packet ended. */
	if (bt_message_discarded_events_get_count(message, &count) !=
	    BT_PROPERTY_AVAILABILITY_AVAILABLE)
		count = stream_peek(bt_stream_get_name(of), &first) ? first.discarded : 1;
	if (bt_stream_class_discarded_events_have_default_clock_snapshots(
		    bt_stream_borrow_class_const(of)))
		set_time(&stream->source,
			 bt_message_discarded_events_borrow_beginning_default_clock_snapshot_const(
				 message));
	source_set_lost(&stream->source, count, LOSS_LTTNG_FULL, NULL);
}

static void take_discarded_packets(struct stream *stream, const bt_message *message)
{
	uint64_t count;

	if (bt_message_discarded_packets_get_count(message, &count) !=
	    BT_PROPERTY_AVAILABILITY_AVAILABLE)
		count = 1;
	source_set_lost(&stream->source, count, LOSS_LTTNG_FULL,
			g_strdup_printf("%s lacks whole packets, each counted as one lost event",
					stream->path));
}

/* False for a message that makes no event. */
static bool take_message(struct stream *stream, const bt_message *message)
{
	struct source *source = &stream->source;
	const bt_stream *of;

	switch (bt_message_get_type(message)) {
	case BT_MESSAGE_TYPE_EVENT:
		if (!bt_message_event_borrow_stream_class_default_clock_class_const(message) ||
		    !convert_event(bt_message_event_borrow_event_const(message), source,
				   stream->data))
			return false;
		source->data = stream->data;
		set_time(source, bt_message_event_borrow_default_clock_snapshot_const(message));
		return true;
	case BT_MESSAGE_TYPE_STREAM_BEGINNING:
		of = bt_message_stream_beginning_borrow_stream_const(message);
		source->stream = bt_stream_get_id(of);
		source->stream_class = bt_stream_class_get_id(bt_stream_borrow_class_const(of));
		if (!stream->path)
			stream->path = g_strdup(bt_stream_get_name(of));
		return false;
	case BT_MESSAGE_TYPE_DISCARDED_EVENTS:
		if (!stream->counts_own_losses)
			take_discarded_events(stream, message);
		return !stream->counts_own_losses;
	case BT_MESSAGE_TYPE_DISCARDED_PACKETS:
		take_discarded_packets(stream, message);
		return true;
	default:
		return false;
	}
}

/* Takes the library's error. */
static void set_damaged(struct stream *stream)
{
	bt_current_thread_clear_error();
	if (!stream->fault)
		stream->fault = g_strdup_printf("%s is damaged, or its metadata is: it stops",
						stream->path ?: "A stream");
}

static bool next_batch(struct stream *stream)
{
	bt_message_iterator_next_status status;

	if (!stream->iterator)
		return false;
	stream->batch_next = 0;
	status = bt_message_iterator_next(stream->iterator, &stream->batch, &stream->batch_size);
	/* A stream that ends inside an event leaves an error behind, whatever the status. */
	bt_current_thread_clear_error();
	if (status == BT_MESSAGE_ITERATOR_NEXT_STATUS_OK)
		return true;
	if (status != BT_MESSAGE_ITERATOR_NEXT_STATUS_END)
		set_damaged(stream);
	stream->iterator = NULL;
	stream->batch_size = 0;
	return false;
}

static bool stream_next(struct source *source)
{
	struct stream *stream = (struct stream *)source;

	while (stream->batch_next < stream->batch_size || next_batch(stream)) {
		const bt_message *message = stream->batch[stream->batch_next++];
		bool is_event = take_message(stream, message);

		bt_message_put_ref(message);
		if (is_event)
			return true;
	}
	if (!stream->fault)
		return false;
	source_set_lost(source, 1, LOSS_FILE_DAMAGED, g_steal_pointer(&stream->fault));
	return true;
}

static bt_component_class_sink_consume_method_status consume(bt_self_component_sink *sink)
{
	struct decoder *decoder =
		bt_self_component_get_data(bt_self_component_sink_as_self_component(sink));
	GByteArray *record = g_byte_array_new();
	GPtrArray *loaded = g_ptr_array_new();
	const struct merge_entry *first;
	unsigned int ports = 0;
	struct merge merge;

	for (unsigned int i = 0; i < decoder->streams->len; i++) {
		struct stream *stream = decoder->streams->pdata[i];

		if (stream->port &&
		    bt_message_iterator_create_from_sink_component(
			    sink, bt_self_component_sink_borrow_input_port_by_index(sink, ports++),
			    &stream->iterator))
			set_damaged(stream);
		if (stream_next(&stream->source))
			g_ptr_array_add(loaded, stream);
	}
	for (unsigned int i = 0; i < decoder->salvaged->len; i++)
		salvage_remove(&g_array_index(decoder->salvaged, struct salvaged, i));

	merge_start(&merge, loaded);
	for (; (first = merge_first(&merge)) && !ferror(decoder->out); merge_advance(&merge)) {
		source_store(first->source, first->time, g_byte_array_set_size(record, 0));
		fwrite_unlocked(record->data, record->len, 1, decoder->out);
	}
	fwrite(&(struct source_record){.id = IMPORT_END}, sizeof(struct source_record), 1,
	       decoder->out);
	return BT_COMPONENT_CLASS_SINK_CONSUME_METHOD_STATUS_END;
}

static bt_component_class_initialize_method_status
add_ports(bt_self_component_sink *sink, bt_self_component_sink_configuration *configuration,
	  const bt_value *parameters, void *data)
{
	struct decoder *decoder = data;

	bt_self_component_set_data(bt_self_component_sink_as_self_component(sink), decoder);
	for (unsigned int i = 0; i < decoder->streams->len; i++) {
		const struct stream *stream = decoder->streams->pdata[i];
		g_autofree char *name = g_strdup_printf("%u", i);

		if (stream->port && bt_self_component_sink_add_input_port(sink, name, NULL, NULL))
			return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_ERROR;
	}
	return BT_COMPONENT_CLASS_INITIALIZE_METHOD_STATUS_OK;
}

static struct stream *add_stream(struct decoder *decoder, const struct ctf_dir *dir)
{
	struct stream *stream = g_new0(struct stream, 1);

	stream->counts_own_losses = dir->format;
	g_ptr_array_add(decoder->streams, stream);
	return stream;
}

/* NULL if the library refuses the trace, which leaves the graph unusable. */
static const bt_component_source *add_reader(bt_graph *graph, const char *const *paths,
					     size_t count)
{
	bt_value *parameters = bt_value_map_create(), *inputs;
	const bt_component_source *reader;

	bt_value_map_insert_empty_array_entry(parameters, "inputs", &inputs);
	for (size_t i = 0; i < count; i++)
		bt_value_array_append_string_element(inputs, paths[i]);
	if (!bt_graph_add_source_component(graph, ctf_class, paths[0], parameters,
					   BT_LOGGING_LEVEL_NONE, &reader))
		return reader;
	bt_current_thread_clear_error();
	return NULL;
}

static bool add_whole(struct decoder *decoder, const GPtrArray *dirs)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new();
	const bt_component_source *reader;

	for (unsigned int i = 0; i < dirs->len; i++) {
		const struct ctf_dir *dir = dirs->pdata[i];

		if (salvage_is_needed(dir))
			return false;
		g_ptr_array_add(paths, dir->path);
	}
	reader = add_reader(decoder->graph, (const char **)paths->pdata, paths->len);
	for (uint64_t i = 0; reader && i < bt_component_source_get_output_port_count(reader); i++)
		add_stream(decoder, dirs->pdata[0])->port =
			bt_component_source_borrow_output_port_by_index_const(reader, i);
	return reader;
}

static bool is_readable(const char *path)
{
	bt_graph *trial = bt_graph_create(0);
	const bt_component_source *reader = add_reader(trial, &path, 1);
	bool has_stream = reader && bt_component_source_get_output_port_count(reader) == 1;

	bt_graph_put_ref(trial);
	return has_stream;
}

static void add_salvaged(struct decoder *decoder, const GPtrArray *dirs)
{
	for (unsigned int i = 0; i < dirs->len; i++)
		salvage(dirs->pdata[i], decoder->salvaged);
	for (unsigned int i = 0; i < decoder->salvaged->len; i++) {
		const struct salvaged *part = &g_array_index(decoder->salvaged, struct salvaged, i);
		struct stream *stream = add_stream(decoder, dirs->pdata[0]);
		const bt_component_source *reader = NULL;
		const char *path = part->dir;

		stream->path = part->stream;
		stream->fault = part->fault;
		if (path && is_readable(path))
			reader = add_reader(decoder->graph, &path, 1);
		if (reader)
			stream->port =
				bt_component_source_borrow_output_port_by_index_const(reader, 0);
		else
			set_damaged(stream);
	}
}

void decoder_run(const GPtrArray *dirs, FILE *out)
{
	struct decoder decoder = {
		.graph = bt_graph_create(0),
		.streams = g_ptr_array_new(),
		.salvaged = g_array_new(FALSE, FALSE, sizeof(struct salvaged)),
		.out = out,
	};
	bt_component_class_sink *class = bt_component_class_sink_create("rdmatrace", consume);
	const bt_component_sink *sink;
	unsigned int ports = 0;

	if (!add_whole(&decoder, dirs)) {
		decoder.graph = bt_graph_create(0);
		add_salvaged(&decoder, dirs);
	}
	bt_component_class_sink_set_initialize_method(class, add_ports);
	if (bt_graph_add_sink_component_with_initialize_method_data(
		    decoder.graph, class, "sink", NULL, &decoder, BT_LOGGING_LEVEL_NONE, &sink))
		return;
	for (unsigned int i = 0; i < decoder.streams->len; i++) {
		struct stream *stream = decoder.streams->pdata[i];

		stream->source.next = stream_next;
		if (stream->port &&
		    bt_graph_connect_ports(
			    decoder.graph, stream->port,
			    bt_component_sink_borrow_input_port_by_index_const(sink, ports++),
			    NULL))
			return;
	}
	bt_graph_run(decoder.graph);
}
