// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <curses.h>
#include <poll.h>
#include <unistd.h>

#include "rdmatrace/cli.h"
#include "rdmatrace/top.h"

#define KEYS "< > sort   r reverse   t totals   v rows   arrows scroll   q quit"
#define PAIR_ERROR 1

static SCREEN *screen;
/* The first row that is shown, and how many fit. */
static int scrolled, page;

bool top_screen_open(void)
{
	screen = newterm(NULL, stdout, stdin);
	if (!screen)
		return false;
	cbreak();
	noecho();
	keypad(stdscr, true);
	curs_set(0);
	if (*cli_colour(COLOUR_RED) && has_colors() && start_color() == OK &&
	    use_default_colors() == OK)
		init_pair(PAIR_ERROR, COLOR_RED, -1);
	return true;
}

void top_screen_close(void)
{
	endwin();
	delscreen(screen);
}

/* What wraps is erased, so lines are to be put from the top down. */
static void put_line(int y, const char *text, attr_t look)
{
	if (y < 0 || y >= LINES)
		return;
	attrset(look);
	mvaddstr(y, 0, text);
	attrset(A_NORMAL);
	if (move(y + 1, 0) == OK)
		clrtobot();
}

static attr_t look_of(const struct top_row *row)
{
	return (row->now->kind == LIVE_PROCESS ? A_BOLD : A_NORMAL) |
	       (row->now->counts.errors ? COLOR_PAIR(PAIR_ERROR) : 0);
}

static void draw(const struct top_sample *sample, const struct top_view *view)
{
	g_autofree char *footer = NULL;
	struct top_table table;
	int y = 0, count, shown;

	top_table_make(&table, sample, view, COLS);
	erase();
	for (unsigned int i = 0; i < table.summary->len; i++)
		put_line(y++, table.summary->pdata[i], A_NORMAL);
	put_line(y, table.heading, A_REVERSE);
	mvchgat(y++, table.sorted_at, table.sorted_length, A_BOLD | A_UNDERLINE, 0, NULL);
	count = (int)table.lines->len;
	page = MAX(LINES - y - 1, 1);
	scrolled = CLAMP(scrolled, 0, MAX(count - page, 0));
	shown = MIN(page, count - scrolled);
	for (int i = scrolled; i < scrolled + shown; i++)
		put_line(y++, table.lines->pdata[i], look_of(table.rows->pdata[i]));
	footer = shown < count ? g_strdup_printf(KEYS "   %d-%d/%d", scrolled + 1, scrolled + shown,
						 count)
			       : g_strdup(KEYS);
	put_line(LINES - 1, footer, A_DIM);
	refresh();
	top_table_clear(&table);
}

static void obey(int key, struct top_view *view)
{
	const unsigned int sorts = TOP_BY_NAME + 1;

	if (key == '>' || key == '.' || key == KEY_RIGHT)
		view->sort = (view->sort + 1) % sorts;
	else if (key == '<' || key == ',' || key == KEY_LEFT)
		view->sort = (view->sort + sorts - 1) % sorts;
	else if (key == 'r')
		view->reverse = !view->reverse;
	else if (key == 't')
		view->totals = !view->totals;
	else if (key == 'v')
		view->kind = (view->kind + 1) % (TOP_ALL_KINDS + 1);
	else if (key == KEY_DOWN || key == KEY_NPAGE)
		scrolled += key == KEY_DOWN ? 1 : page;
	else if (key == KEY_UP || key == KEY_PPAGE)
		scrolled -= key == KEY_UP ? 1 : page;
	else if (key == KEY_HOME)
		scrolled = 0;
}

static bool has_hung_up(void)
{
	struct pollfd input = {STDIN_FILENO};

	return poll(&input, 1, 0) > 0;
}

bool top_screen_show(const struct top_sample *sample, struct top_view *view, int64_t deadline)
{
	int64_t left = deadline - g_get_monotonic_time();

	do {
		int key;

		draw(sample, view);
		timeout((int)CLAMP(left / 1000 + 1, 0, INT_MAX));
		key = getch();
		if (key == 'q' || has_hung_up())
			return false;
		obey(key, view);
		left = deadline - g_get_monotonic_time();
	} while (left > 0);
	return true;
}
