// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Keeps a second job out of a folder that ranks share. A rank's own folder cannot: a healthy flight
 * recorder leaves none, and the next job may have more ranks. So each rank holds an empty folder
 * DIR/job/NAME/RANK while it has anything in DIR, and the last to leave takes DIR/job with it.
 */
#include <errno.h>
#include <unistd.h>

#include "rdmatrace/record.h"
#include "recorder/error.h"

/* Each failure is another rank's leaving at that moment. */
#define ATTEMPTS 100

/* The same for every rank of one launch; the innermost launcher first. */
static char *job_name(void)
{
	static const char *const variables[] = {"TORCHELASTIC_RUN_ID", "PMIX_NAMESPACE",
						"PMI_JOBID"};
	const char *job = g_getenv("SLURM_JOB_ID"), *step = g_getenv("SLURM_STEP_ID");

	for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
		const char *name = g_getenv(variables[i]);

		if (name && *name && strcmp(name, "none") != 0)
			return g_strconcat("id-", name, NULL);
	}
	/* Another launcher may run its ranks on the first node outside the step that has the rest. */
	if (g_getenv("RANK") || g_getenv("PMI_RANK") || g_getenv("OMPI_COMM_WORLD_RANK"))
		step = NULL;
	if (job)
		return g_strjoin("-", "slurm", job, step, NULL);
	return g_strjoin("-", "unnamed", g_getenv("WORLD_SIZE") ?: g_getenv("PMI_SIZE"), NULL);
}

static bool is_alone(const char *shared, const char *jobs, const char *name, GError **error)
{
	g_autoptr(GDir) dir = g_dir_open(jobs, 0, NULL);

	for (const char *other; dir && (other = g_dir_read_name(dir));)
		if (strcmp(other, name) != 0)
			return FAIL(error,
				    "%s holds another job's trace, and two are never mixed; remove "
				    "it, or choose another place with -o",
				    shared);
	return true;
}

bool job_join(Destination *destination, int rank, GError **error)
{
	const char *shared = destination->shown;
	g_autofree char *jobs = g_build_filename(shared, "job", NULL);
	g_autofree char *name =
		g_strcanon(job_name(), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-", '_');
	g_autofree char *mark = g_strdup_printf("%s/%s/%d", jobs, name, rank);

	if (!is_alone(shared, jobs, name, error))
		return false;
	for (int attempt = 1; g_mkdir_with_parents(mark, 0700); attempt++)
		if (errno != ENOENT || attempt == ATTEMPTS)
			return destination_cannot_write(shared, error);
	destination->mark = g_canonicalize_filename(mark, NULL);
	/* Again, as two jobs may start at once. */
	return is_alone(shared, jobs, name, error);
}

void job_leave(const Destination *destination)
{
	g_autofree char *path = g_strdup(destination->mark);

	for (int level = 0; path && level < 3 && !rmdir(path); level++)
		*strrchr(path, '/') = '\0';
}
