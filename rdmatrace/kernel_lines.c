// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdmatrace/kernel_lines.h"

#include "model/kernel.h"
#include "model/model.h"
#include "reader/text.h"

/* A line waits for its name until this much text has followed it. */
#define PATIENCE ((size_t)8 << 20)

/* Where a name is still to go. The offset counts from the first line ever held. */
struct blank {
	size_t offset;
	struct twin *twin;
};

struct kernel_lines {
	struct model *model;
	/* What the event just fed is about. */
	struct twin *twin;
	const struct object *object, *qp;

	/* held->str[0] has offset `base`, and all before offset `done` has been passed on. */
	GString *held;
	size_t base, done;
	GQueue blanks;
};

static const char *word_for(enum object_kind kind)
{
	static const char *const words[OBJECT_KINDS] = {
		[OBJECT_PD] = "pd", [OBJECT_CQ] = "cq",	  [OBJECT_MR] = "mr",
		[OBJECT_QP] = "qp", [OBJECT_SRQ] = "srq", [OBJECT_CM_ID] = "cm",
	};

	return words[kind];
}

static void append_name(GString *out, enum object_kind kind, const struct proc *owner, uint32_t id)
{
	if (!word_for(kind))
		return;
	text_append(out, " <", 2);
	g_string_append(out, word_for(kind));
	g_string_append_c(out, ':');
	text_append_unsigned(out, owner->process->pid, 1);
	g_string_append_c(out, '.');
	text_append_unsigned(out, id, 1);
	g_string_append_c(out, '>');
}

static void append_twin(GString *out, const struct twin *twin)
{
	twin = twin_named(twin);
	if (twin)
		append_name(out, twin->kind, twin->owner, twin->id);
}

static void append_object(GString *out, const struct object *object)
{
	if (object)
		append_name(out, object->kind, object->owner, object->id);
}

static void on_event(void *context, const struct event *event, struct proc *proc,
		     struct object *object)
{
	struct kernel_lines *lines = context;
	size_t offset;

	lines->object = object;
	if (object && object->kind == OBJECT_CM_ID && event_field(event->id, "qp_num", &offset)) {
		uint32_t qp_num;

		memcpy(&qp_num, (const char *)event->data + offset, sizeof(qp_num));
		lines->qp = (const struct object *)cm_id_qp(object, qp_num);
	}
}

static void on_kernel(void *context, const struct event *event, struct twin *twin)
{
	struct kernel_lines *lines = context;

	if (!twin)
		return;
	lines->twin = g_rc_box_acquire(twin);
	lines->qp = (const struct object *)cm_id_qp(twin_object(twin),
						    kernel_number(event->data, ROLE_qp_num));
}

static void on_posted(void *context, const struct request *request)
{
	((struct kernel_lines *)context)->object = request->queue->object;
}

static void on_completion(void *context, const struct completion *completion)
{
	struct kernel_lines *lines = context;

	lines->object = &completion->cq->object;
	lines->qp = (const struct object *)completion->qp;
}

struct kernel_lines *kernel_lines_new(void)
{
	static const struct observer observer = {
		.event = on_event,
		.kernel = on_kernel,
		.posted = on_posted,
		.completion = on_completion,
	};
	struct kernel_lines *lines = g_new0(struct kernel_lines, 1);

	lines->model = model_new();
	lines->held = g_string_new(NULL);
	model_observe(lines->model, &observer, lines);
	return lines;
}

void kernel_lines_feed(struct kernel_lines *lines, const struct event *event)
{
	g_clear_pointer(&lines->twin, twin_release);
	lines->object = lines->qp = NULL;
	model_feed(lines->model, event);
}

static void pass_on(struct kernel_lines *lines, GString *out, size_t until)
{
	text_append(out, lines->held->str + (lines->done - lines->base), until - lines->done);
	lines->done = until;
}

static void release(struct kernel_lines *lines, GString *out, size_t patience)
{
	size_t end = lines->base + lines->held->len;
	struct blank *blank;

	while ((blank = g_queue_peek_head(&lines->blanks)) &&
	       (twin_named(blank->twin) || end - blank->offset >= patience)) {
		pass_on(lines, out, blank->offset);
		append_twin(out, blank->twin);
		twin_release(blank->twin);
		g_free(g_queue_pop_head(&lines->blanks));
	}
	pass_on(lines, out, blank ? blank->offset : end);
	if (!blank || lines->done - lines->base >= PATIENCE) {
		g_string_erase(lines->held, 0, (gssize)(lines->done - lines->base));
		lines->base = lines->done;
	}
}

void kernel_lines_pass(struct kernel_lines *lines, GString *text)
{
	GString *held = lines->held;

	text_append(held, text->str, text->len - 1);
	append_object(held, lines->object);
	append_twin(held, lines->twin);
	if (lines->twin && !twin_named(lines->twin)) {
		struct blank blank = {lines->base + held->len, g_steal_pointer(&lines->twin)};

		g_queue_push_tail(&lines->blanks, g_memdup2(&blank, sizeof(blank)));
	}
	append_object(held, lines->qp);
	g_string_append_c(held, '\n');
	release(lines, g_string_truncate(text, 0), PATIENCE);
}

void kernel_lines_finish(struct kernel_lines *lines, GString *text)
{
	release(lines, text, 0);
}

void kernel_lines_free(struct kernel_lines *lines)
{
	g_clear_pointer(&lines->twin, twin_release);
	model_free(lines->model);
	g_string_free(lines->held, TRUE);
	g_free(lines);
}
