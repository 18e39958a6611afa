// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Failures that a later success may make up for. Programs probe and retry. */
#include "diagnose/kind.h"

/* Failures that nothing has made up for are counted all the same once this many are open. */
#define MAX_ACCOUNTS 16384

struct debt {
	struct draft *draft;
	uint64_t count;
};

/* What one success would make up for. */
struct account {
	const struct proc *proc;
	struct deed deed;
	/* Of struct debt. */
	GArray *debts;
};

static unsigned int hash_account(const void *key)
{
	const struct account *account = key;
	const struct deed *deed = &account->deed;
	unsigned int hash = account->proc->process->index * DEEDS + deed->what;

	hash = hash * 613 + (unsigned int)(deed->number ^ deed->number >> 32);
	return deed->text ? hash ^ g_str_hash(deed->text) : hash;
}

static gboolean same_account(const void *left, const void *right)
{
	const struct account *a = left, *b = right;

	return a->proc == b->proc && a->deed.what == b->deed.what &&
	       a->deed.number == b->deed.number && !g_strcmp0(a->deed.text, b->deed.text);
}

static void account_free(void *pointer)
{
	struct account *account = pointer;

	g_free((char *)account->deed.text);
	g_array_unref(account->debts);
	g_free(account);
}

GHashTable *accounts_new(void)
{
	return g_hash_table_new_full(hash_account, same_account, account_free, NULL);
}

void await_success(struct diagnosis *d, struct proc *proc, struct deed deed, enum severity then,
		   const char *forgiveness)
{
	struct account *account = g_hash_table_lookup(d->accounts, &(struct account){proc, deed});
	struct debt debt = {d->latest, 1};

	d->latest->if_forgiven = then;
	d->latest->forgiveness = forgiveness;
	if (!account && g_hash_table_size(d->accounts) >= MAX_ACCOUNTS)
		return;
	if (!account) {
		deed.text = g_strdup(deed.text);
		account = g_new(struct account, 1);
		*account = (struct account){proc, deed, g_array_new(false, false, sizeof(debt))};
		g_hash_table_add(d->accounts, account);
		d->awaited[deed.what]++;
	}
	for (unsigned int i = 0; i < account->debts->len; i++)
		if (g_array_index(account->debts, struct debt, i).draft == d->latest) {
			g_array_index(account->debts, struct debt, i).count++;
			return;
		}
	g_array_append_val(account->debts, debt);
}

void forgive_awaited(struct diagnosis *d, struct proc *proc, const struct deed *deed)
{
	const struct account *account =
		g_hash_table_lookup(d->accounts, &(struct account){proc, *deed});

	if (!account)
		return;
	for (unsigned int i = 0; i < account->debts->len; i++) {
		const struct debt *debt = &g_array_index(account->debts, struct debt, i);

		debt->draft->forgiven += debt->count;
	}
	g_hash_table_remove(d->accounts, account);
	d->awaited[deed->what]--;
}
