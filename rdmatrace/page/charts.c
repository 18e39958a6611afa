// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The figures with two axes. */
#include "rdmatrace/page/charts.h"

#include "rdmatrace/stats/histogram.h"
#include "reader/text.h"

/* The plot's edges, in a figure of 380 by 176. */
#define LEFT 66.0
#define RIGHT 364.0
#define TOP 10.0
#define BOTTOM 152.0
#define MIN_BARS 6

struct line {
	const char *label;
	enum measure measure;
};

struct chart {
	const char *title;
	/* Shown as so much a second. */
	bool is_rate;
	struct word (*word)(uint64_t value);
	struct line lines[2];
};

static const struct chart charts[] = {
	{"Throughput",
	 true,
	 text_size,
	 {{"posted to send", BYTES_SENT}, {"received", BYTES_RECEIVED}}},
	{"Queue depth", false, text_count, {{"sends", SEND_DEPTH}, {"receives", RECEIVE_DEPTH}}},
	{"Pinned memory", false, text_size, {{"all processes", PINNED}}},
};

void html(GString *out, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list args;

	va_start(args, format);
	text = g_markup_vprintf_escaped(format, args);
	va_end(args);
	g_string_append(out, text);
}

/* The least round number that is at least `value`: a power of 2, or of 10 times 1, 2 or 5. */
static uint64_t round_up(double value, bool is_binary)
{
	uint64_t round = 1;

	for (int i = 0; (double)round < value && round < UINT64_MAX / 4; i++)
		round = is_binary || i % 3 != 1 ? 2 * round : round / 2 * 5;
	return round;
}

static double y_of(double value, uint64_t top)
{
	return BOTTOM - (BOTTOM - TOP) * CLAMP(value / (double)top, 0, 1);
}

/* Returns the value at the top of the plot. */
static uint64_t open_plot(GString *out, const char *title, double peak,
			  struct word (*word)(uint64_t), const char *suffix)
{
	uint64_t tick = round_up(peak / 4, word == text_size);
	uint64_t ticks = CLAMP((uint64_t)(peak / (double)tick + 0.9999), 1, 4);

	html(out, "<svg viewBox='0 0 380 176' role='img' aria-label='%s'>", title);
	for (uint64_t i = 0; i <= ticks; i++) {
		double y = y_of((double)(i * tick), ticks * tick);

		html(out,
		     "<path class='grid' d='M%.0f %.1fH%.0f'/>"
		     "<text x='%.0f' y='%.1f' text-anchor='end'>%s%s</text>",
		     LEFT, y, RIGHT, LEFT - 5, y + 3.5, i ? word(i * tick).s : "0",
		     i ? suffix : "");
	}
	return ticks * tick;
}

static void x_label(GString *out, double x, const char *text)
{
	html(out,
	     "<path class='grid' d='M%.1f %.0fv4'/><text x='%.1f' y='%.0f' "
	     "text-anchor='middle'>%s</text>",
	     x, BOTTOM, x, BOTTOM + 16, text);
}

static double x_of(const struct series *series, double step)
{
	return LEFT + (RIGHT - LEFT) * step / (series->step + 1);
}

static double value_at(const struct series *series, const struct chart *chart, int line,
		       unsigned int step)
{
	double value = (double)series->values[chart->lines[line].measure][step];

	return chart->is_rate ? value * 1e9 / (double)(UINT64_C(1) << series->shift) : value;
}

static void draw_time_axis(GString *out, const struct series *series)
{
	double step_ns = (double)(UINT64_C(1) << series->shift),
	       span = step_ns * (series->step + 1);
	uint64_t tick = round_up(span / 5, false);

	for (uint64_t i = 0; i <= 5 && (double)i * (double)tick <= span; i++)
		x_label(out, x_of(series, (double)(i * tick) / step_ns),
			i ? text_duration(i * tick).s : "0");
	for (unsigned int step = 0; step <= series->step; step++)
		if (series->values[ERRORS][step])
			html(out,
			     "<path class='fault' d='M%.1f %.0fV%.0f'><title>error completions: "
			     "%s</title></path>",
			     x_of(series, step + 0.5), TOP, BOTTOM,
			     text_count(series->values[ERRORS][step]).s);
}

static void draw_chart(GString *out, const struct series *series, const struct chart *chart)
{
	double peaks[2] = {}, last;
	bool has_errors = false;
	uint64_t top;

	html(out, "<figure><figcaption>%s", chart->title);
	for (int line = 0; line < 2 && chart->lines[line].label; line++) {
		for (unsigned int step = 0; step <= series->step; step++) {
			peaks[line] = MAX(peaks[line], value_at(series, chart, line, step));
			has_errors |= series->values[ERRORS][step] != 0;
		}
		if (peaks[line] > 0)
			html(out, " <span class='key c%d'>%s</span>", line,
			     chart->lines[line].label);
	}
	if (has_errors && chart == charts)
		html(out, " <span class='key error'>error</span>");
	html(out, "</figcaption>");
	top = open_plot(out, chart->title, MAX(peaks[0], peaks[1]), chart->word,
			chart->is_rate ? "/s" : "");
	for (int line = 2; line--;) {
		if (peaks[line] <= 0)
			continue;
		html(out, "<path class='area c%d' d='M%.0f %.0f", line, LEFT, BOTTOM);
		last = BOTTOM;
		for (unsigned int step = 0; step <= series->step; step++) {
			double y = y_of(value_at(series, chart, line, step), top);

			if (y != last)
				html(out, "H%.1fV%.1f", x_of(series, step), y);
			last = y;
		}
		html(out, "H%.0fV%.0f'/>", RIGHT, BOTTOM);
	}
	draw_time_axis(out, series);
	html(out, "</svg></figure>\n");
}

void chart_series(GString *out, const struct series *series, uint64_t epoch)
{
	if (!series->start)
		return;
	html(out, "<h2>Over time <span class='dim'>from ");
	text_append_seconds(out, series->start - epoch, 6);
	html(out, "</span></h2><div class='figures'>\n");
	for (size_t i = 0; i < COUNT_OF(charts); i++)
		draw_chart(out, series, &charts[i]);
	html(out, "</div>\n");
}

/* A bar for each doubling, the empty ones too. */
static void draw_histogram(GString *out, const char *title, json_object *histogram,
			   struct word (*word)(uint64_t))
{
	json_object *buckets = json_at(histogram, "/buckets");
	int first = histogram_doubling(json_count_at(histogram, "/min"));
	int bars = CLAMP(histogram_doubling(json_count_at(histogram, "/max")) - first + 1, MIN_BARS,
			 65 - first);
	double width = (RIGHT - LEFT) / bars, peak = 0;
	uint64_t top;

	if (!histogram)
		return;
	html(out, "<figure><figcaption>%s <span>p50 %s, p99 %s, max %s</span></figcaption>", title,
	     word(json_count_at(histogram, "/p50")).s, word(json_count_at(histogram, "/p99")).s,
	     word(json_count_at(histogram, "/max")).s);
	for_each_json(bucket, buckets)
		peak = MAX(peak, (double)json_count_at(bucket, "/count"));
	top = open_plot(out, title, peak, text_count, "");
	for_each_json(bucket, buckets) {
		uint64_t count = json_count_at(bucket, "/count"),
			 min = json_count_at(bucket, "/min");
		double y = MIN(y_of((double)count, top), BOTTOM - 1);

		html(out,
		     "<rect class='bar c0' x='%.1f' y='%.1f' width='%.1f' height='%.1f'>"
		     "<title>%s to %s: %s</title></rect>",
		     LEFT + width * (histogram_doubling(min) - first) + 0.5, y, width - 1,
		     BOTTOM - y, word(min).s, word(json_count_at(bucket, "/max")).s,
		     text_count(count).s);
	}
	for (int bar = 0; bar < bars; bar += (bars + MIN_BARS - 1) / MIN_BARS)
		x_label(out, LEFT + width * bar,
			word(first + bar ? UINT64_C(1) << (first + bar - 1) : 0).s);
	html(out, "</svg></figure>\n");
}

void chart_histograms(GString *out, json_object *stats)
{
	if (!json_at(stats, "/latency_ns") && !json_at(stats, "/batch"))
		return;
	html(out, "<h2>Latency and batches</h2><div class='figures'>\n");
	draw_histogram(out, "Post to poll", json_at(stats, "/latency_ns"), text_duration);
	draw_histogram(out, "Completions per poll", json_at(stats, "/batch"), text_count);
	draw_histogram(out, "Send sizes", json_at(stats, "/sizes"), text_size);
	html(out, "</div>\n");
}
