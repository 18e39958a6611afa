// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "diagnose/kind.h"

static const char *keep(struct diagnosis *d, char *text)
{
	g_ptr_array_add(d->scratch, text);
	return text;
}

const char *say(struct diagnosis *d, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = g_strdup_vprintf(format, args);
	va_end(args);
	return keep(d, text);
}

const char *say_list(struct diagnosis *d, const char *list, const char *item)
{
	return list ? say(d, "%s, %s", list, item) : item;
}

const char *say_count(struct diagnosis *d, uint64_t count, const char *noun)
{
	return say(d, "%s %s%s", text_count(count).s, noun, count == 1 ? "" : "s");
}

const char *say_bytes(struct diagnosis *d, uint64_t bytes)
{
	const char *exact = say_count(d, bytes, "byte");

	return bytes < 1 << 20 ? exact : say(d, "%s (%s)", exact, text_size(bytes).s);
}

const char *say_range(struct diagnosis *d, uint64_t start, uint64_t length)
{
	return say(d, "0x%" PRIx64 "-0x%" PRIx64, start, start + length);
}

const char *say_flags(struct diagnosis *d, const char *prefix, enum names_id table, uint64_t flags)
{
	GString *text = g_string_new(NULL);

	for (uint64_t rest = flags; rest; rest &= rest - 1) {
		uint64_t bit = rest & -rest;

		if (text->len)
			g_string_append_c(text, '|');
		if (name_of(table, bit))
			g_string_append(text, prefix);
		text_append_flags(text, table, bit);
	}
	if (!flags)
		g_string_append_c(text, '0');
	return keep(d, g_string_free(text, false));
}

const char *say_errno(struct diagnosis *d, int error)
{
	int number = error_of(error);
	const char *name = strerrorname_np(number);

	return name ? say(d, "%s (%s)", name, strerrordesc_np(number)) : say(d, "error %d", error);
}

const char *say_status(struct diagnosis *d, int status)
{
	return say(d, "status %d (%s)", status, name_of(NAMES_wc_status, status) ?: "unknown");
}

const char *say_time(struct diagnosis *d, uint64_t time)
{
	GString *text = g_string_new("time ");

	text_append_seconds(text, time - trace_epoch(d->trace), 6);
	return keep(d, g_string_free(text, false));
}

const char *say_call(enum call_id call)
{
	return name_of(NAMES_call, call_as_written(call)) ?: "a call";
}

const char *say_site(struct diagnosis *d, const struct proc *proc, uint64_t caller)
{
	return symbols_find(d->symbols, proc, caller)->place;
}

const char *say_proc(struct diagnosis *d, const struct proc *proc)
{
	const struct process *process = proc->process;
	const char *host = d->several_hosts ? say(d, " on %s", process->host->name) : "";

	if (process->rank >= 0)
		return say(d, "rank %d (pid %u%s)", process->rank, process->pid, host);
	return say(d, "pid %u (%s%s)", process->pid, process->comm, host);
}

const char *say_object(struct diagnosis *d, const struct object *object)
{
	if (object->kind == OBJECT_QP && object->undescribed)
		return say(d, "the QP with id %u", object->id);
	return say(d, "%s %u", object_kind_name(object->kind),
		   object->kind == OBJECT_QP ? OBJECT_AS(qp, object)->qp_num : object->id);
}

const char *say_owned(struct diagnosis *d, const struct object *object)
{
	return say(d, "%s of %s", say_object(d, object), say_proc(d, object->owner));
}

const char *say_origin(struct diagnosis *d, const struct object *object)
{
	const char *made = object->kind == OBJECT_MR ? "registered" : "created";

	if (!object->creation.caller)
		return say(d, "%s out of the trace's sight", made);
	return say(d, "%s at %s", made, say_site(d, object->owner, object->creation.caller));
}

const char *say_described(struct diagnosis *d, const struct object *object)
{
	const char *size = NULL;

	if (object->kind == OBJECT_MR && !object->undescribed)
		size = say_count(d, OBJECT_AS(mr, object)->length, "byte");
	else if (object->kind == OBJECT_CQ && !object->undescribed)
		size = say(d, "%s entries", text_count(OBJECT_AS(cq, object)->cqe).s);
	else if (object->kind == OBJECT_QP && !object->undescribed)
		size = say(d, "%s",
			   text_enum(NAMES_qp_type, OBJECT_AS(qp, object)->init.qp_type).s);
	return say(d, "%s (%s)", say_object(d, object), say_list(d, size, say_origin(d, object)));
}

const char *say_opcode(struct diagnosis *d, const struct request *request)
{
	if (!request->queue->is_send)
		return "receive";
	return name_of(NAMES_wr_opcode, request->opcode) ?: say(d, "opcode %u", request->opcode);
}

const char *say_request(struct diagnosis *d, const struct request *request)
{
	return say(d, "%s wr_id %s from %s", say_opcode(d, request), text_wr_id(request->wr_id).s,
		   say_site(d, request->poster, request->caller));
}

const char *say_path(struct diagnosis *d, const struct ah_path *path)
{
	if (path->is_global)
		return say(d, "GID %s", *path->dgid ? path->dgid : "::");
	return say(d, "LID %u", path->dlid);
}

const char *say_destination(struct diagnosis *d, const struct qp *qp)
{
	return say(d, "QP %u at %s", qp->attr.dest_qp_num, say_path(d, &qp->attr.ah));
}

const char *say_ack_timeout(struct diagnosis *d, const struct qp *qp)
{
	return say(d, "%s", text_duration(4096ULL << qp->attr.timeout % 32).s);
}

const char *say_device(const struct device *device)
{
	return device && *device->attr.name ? device->attr.name : "the device";
}

const char *say_failure(struct diagnosis *d, const struct failure *failure)
{
	return say(d, "%s at %s failed with %s", failure->call,
		   say_site(d, failure->proc, failure->caller), say_errno(d, failure->error));
}

const char *say_refused(struct diagnosis *d, const struct failure *failure)
{
	if (failure->request)
		return say_request(d, failure->request);
	return say(d, "wr_id %s", text_wr_id(EVENT_DATA(failure->event, post_refused)->wr_id).s);
}
