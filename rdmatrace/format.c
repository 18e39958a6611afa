// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdmatrace/format.h"

#include <infiniband/verbs.h>
#include <stdlib.h>

#include "reader/kernel.h"
#include "reader/text.h"

/* A piece of a line: some text, and then a field unless it is the last. */
struct step {
	char *text;
	size_t text_length;
	const struct field_desc *field;
	size_t offset;
	/* 0 for the field's own format, 'd', or 'x' with `digits`. */
	char conversion;
	int digits;
	/* The piece is left out if its field is `dull_value`, or if attr_mask lacks `mask`. */
	bool can_be_dull;
	uint64_t dull_value;
	uint32_t mask;
	/* Or if it is a parameter of a CM event that carries none. */
	bool is_parameter;
	bool is_caller;
};

/* Where 0 means "none" or "nothing to say". */
static const char *const dull_if_zero[] = {
	"caller",      "interrupt",    "channel_id", "dm_id",	    "duration",	   "empty_polls",
	"listen_id",   "parent_pd_id", "parent_pid", "parent_proc", "peer_qp_num", "rc",
	"remote_addr", "rkey",	       "send_flags", "send_ops",    "src_qp",	   "srq_id",
	"vendor_err",  "wc_flags",     "xrcd_id",    NULL,
};
static const char *const dull_if_unknown[] = {"byte_len", "qp_num", "rank", "handle", NULL};

static const struct {
	const char *field;
	uint32_t mask;
} qp_attributes[] = {
	{"port_num", IBV_QP_PORT},
	{"pkey_index", IBV_QP_PKEY_INDEX},
	{"qkey", IBV_QP_QKEY},
	{"access", IBV_QP_ACCESS_FLAGS},
	{"path_mtu", IBV_QP_PATH_MTU},
	{"dest_qp_num", IBV_QP_DEST_QPN},
	{"rq_psn", IBV_QP_RQ_PSN},
	{"sq_psn", IBV_QP_SQ_PSN},
	{"max_rd_atomic", IBV_QP_MAX_QP_RD_ATOMIC},
	{"max_dest_rd_atomic", IBV_QP_MAX_DEST_RD_ATOMIC},
	{"min_rnr_timer", IBV_QP_MIN_RNR_TIMER},
	{"timeout", IBV_QP_TIMEOUT},
	{"retry_cnt", IBV_QP_RETRY_CNT},
	{"rnr_retry", IBV_QP_RNR_RETRY},
};

static uint32_t qp_attribute_mask(const struct step *step)
{
	if (step->offset >= offsetof(struct ev_qp_modify, ah) &&
	    step->offset < offsetof(struct ev_qp_modify, res))
		return IBV_QP_AV;
	for (size_t i = 0; i < COUNT_OF(qp_attributes); i++)
		if (!strcmp(qp_attributes[i].field, step->field->name))
			return qp_attributes[i].mask;
	return 0;
}

static void add_step(GArray *steps, struct step step)
{
	step.text_length = strlen(step.text);
	g_array_append_val(steps, step);
}

/* Returns a bit for each field that the template names. */
static uint64_t compile_template(GArray *steps, enum event_id id)
{
	const struct event_desc *desc = &event_descs[id];
	g_autofree char *template = g_strconcat(" ", desc->text, NULL);
	char *at = template, *brace;
	uint64_t named = 0;

	while ((brace = strchr(at, '{'))) {
		g_autofree char *name = g_strndup(brace + 1, strcspn(brace + 1, ":}"));
		struct step step = {.text = g_strndup(at, brace - at)};

		step.field = event_field(id, name, &step.offset);
		at = brace + 1 + strlen(name);
		if (*at == ':') {
			step.digits = strtol(at + 1, &at, 10);
			step.conversion = *at++;
		}
		at++;
		named |= UINT64_C(1) << (step.field - desc->fields);
		add_step(steps, step);
	}
	if (*g_strchomp(at))
		add_step(steps, (struct step){.text = g_strdup(at)});
	return named;
}

static GArray *compile(enum event_id id)
{
	const struct event_desc *desc = &event_descs[id];
	GArray *steps = g_array_new(FALSE, FALSE, sizeof(struct step));
	uint64_t named = compile_template(steps, id);
	size_t offset = 0;

	for_each_field(field, desc->fields) {
		struct step step = {.field = field, .offset = offset};
		bool counts_string = desc->tail == TAIL_STRING && !field[1].name;

		offset += field->size;
		if (named >> (field - desc->fields) & 1 || counts_string)
			continue;
		step.text = g_strdup_printf(" %s=", field->name);
		step.can_be_dull =
			field != desc->fields && g_strv_contains(dull_if_zero, field->name);
		if (g_strv_contains(dull_if_unknown, field->name)) {
			step.can_be_dull = true;
			step.dull_value =
				field->format == FORMAT_SIGNED ? UINT64_MAX : EVENT_UNKNOWN;
		}
		step.is_caller = !strcmp(field->name, "caller");
		if (id == EV_qp_modify)
			step.mask = qp_attribute_mask(&step);
		step.is_parameter = id == EV_cm_event_handler &&
				    step.offset - offsetof(struct ev_cm_event_handler, param) <
					    sizeof(struct cm_param);
		add_step(steps, step);
	}
	return steps;
}

static void append_step(GString *out, const struct step *step, const char *data, const char *place)
{
	const char *at = data + step->offset;

	if (step->can_be_dull && field_value(step->field, at) == step->dull_value)
		return;
	if (step->mask && !(((const struct ev_qp_modify *)data)->attr_mask & step->mask))
		return;
	if (step->is_parameter && !memcmp(&((const struct ev_cm_event_handler *)data)->param,
					  &(struct cm_param){}, sizeof(struct cm_param)))
		return;
	text_append(out, step->text, step->text_length);
	if (place && step->is_caller)
		text_append_escaped(out, place, -1);
	else if (step->conversion == 'd')
		text_append_unsigned(out, field_value(step->field, at), 1);
	else if (step->conversion == 'x')
		text_append_hex(out, field_value(step->field, at), step->digits);
	else if (step->field)
		text_append_field(out, step->field, at);
}

static void append_label(GString *out, const char *name)
{
	g_string_append_c(out, ' ');
	text_append(out, name, strlen(name));
	g_string_append_c(out, '=');
}

static void append_sges(GString *out, const char *at, size_t count)
{
	for_each_field(field, sge_fields) {
		append_label(out, field->name);
		for (size_t i = 0; i < count; i++, at += field->size) {
			if (i)
				g_string_append_c(out, ',');
			text_append_field(out, field, at);
		}
	}
}

void format_event_from(GString *out, enum event_id id, const void *data, const char *place)
{
	static GArray *compiled[EVENT_COUNT];
	const struct event_desc *desc = &event_descs[id];
	const char *tail = (const char *)data + desc->size;
	size_t count = event_tail_count(desc, data);

	if (id == EV_kernel) {
		kernel_append_text(g_string_append_c(out, ' '), data);
		return;
	}
	if (!compiled[id])
		compiled[id] = compile(id);
	for (unsigned int i = 0; i < compiled[id]->len; i++)
		append_step(out, &g_array_index(compiled[id], struct step, i), data, place);
	if (desc->tail == TAIL_SGES && count) {
		append_sges(out, tail, count);
	} else if (desc->tail == TAIL_STRING) {
		append_label(out, desc->tail_name);
		g_string_append_c(out, '"');
		text_append_escaped(out, tail, count);
		g_string_append_c(out, '"');
	}
}

void format_event(GString *out, enum event_id id, const void *data)
{
	format_event_from(out, id, data, NULL);
}

void format_task(GString *out, const struct trace *trace, const struct host *host, const char *name,
		 gssize length)
{
	if (trace_hosts(trace)->len > 1) {
		text_append_escaped(out, host->name, -1);
		g_string_append_c(out, '/');
	}
	text_append_escaped(out, name, length);
}

void format_process(GString *out, const struct trace *trace, const struct host *host,
		    const struct process *process)
{
	format_task(out, trace, host, "", 0);
	if (process && process->rank >= 0)
		g_string_append_printf(out, "rank%d/", process->rank);
	text_append_escaped(out, process ? process->comm : "rdmatrace", -1);
}
