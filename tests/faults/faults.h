/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Faulty programs, and healthy ones that look faulty. A scenario is one function, which both of its
 * ends run. It checks its own symptom, and states as facts what a report on it should find.
 */
#ifndef TESTS_FAULTS_FAULTS_H
#define TESTS_FAULTS_FAULTS_H

#include <netinet/in.h>

#include "tests/programs/rig.h"

struct asked {
	const char *role, *address, *device, *opcode;
	uint64_t port, size, excess, wr_id, warm_up, ahead, behind, count, delay_ms;
	uint64_t client_mtu, server_mtu;
	bool extended, hang;
};

extern struct asked asked;

/* What each end tells the other. */
struct card {
	struct rig_address address;
	uint64_t addr;
	uint32_t rkey;
};

struct end {
	bool is_client;
	/* To the other end, or -1. */
	int socket;
	enum ibv_wr_opcode opcode;
	uint32_t size;
	struct rig rig;

	/* A scenario may change these before end_create. */
	uint32_t depth, cq_entries;
	struct ibv_comp_channel *channel;

	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_qp_cap granted;
	struct ibv_mr *mr;
	struct card peer;
	/* A scenario may change this before end_connect. */
	struct ibv_qp_attr path;
};

/* A request with its own SGE. */
struct request {
	struct ibv_send_wr wr;
	struct ibv_sge sge;
};

struct scenario {
	/* The kind of finding, or "healthy"; then a dot and the variant. */
	const char *name;
	const char *help;
	void (*run)(struct end *end);
	enum {
		ONE_END,
		TWO_ENDS
	} ends;
	/* Unless given, "write". */
	const char *opcode;
};

/* Each ends with a NULL name. */
extern const struct scenario access_scenarios[], cm_scenarios[], healthy_scenarios[],
	mad_scenarios[], peer_scenarios[], queue_scenarios[], refusal_scenarios[],
	usage_scenarios[], drop_scenarios[], slip_scenarios[], ending_scenarios[];

/* facts.c. Stating a key again replaces its value. A forked child's facts count too. */
void facts_init(void);
void fact(const char *key, int64_t value);
void fact_unsigned(const char *key, uint64_t value);
void fact_text(const char *key, const char *text);
void fact_site(const char *key, const char *file, int line);
/* An IPv4-mapped address is stated as IPv4. */
void fact_address(const char *key, const void *ipv6);
/* As client_KEY or server_KEY. */
void fact_of_end(const struct end *end, const char *key, uint64_t value);
/* Prints once, however often it is called. */
void facts_print(bool hangs);
/* States the fact, and ends the program unless it is the symptom that was meant. */
void expect(const char *key, int64_t value, int64_t meant);
void expect_either(const char *key, int64_t value, int64_t meant, int64_t or_else);

/* States the call's file and line. The whole use must stand on one line. */
#define AT(key, call) (fact_site(key, __FILE__, __LINE__), (call))

/* The same for the culprit call of a scenario that hangs in it. */
#define HANG_IN(end, call) \
	do { \
		fact_site("site", __FILE__, __LINE__); \
		announce_hang(end); \
		errx(1, "%s was meant to hang, and returned %d", #call, (call)); \
	} while (0)

/* link.c */
int link_listen(const char *address, uint16_t port);
int link_connect(const char *address, uint16_t port);
void link_swap(struct end *end, const void *mine, void *theirs, size_t size);
/* Returns once the other end has come as far. */
void meet(struct end *end);
void wait_for_peer_to_finish(struct end *end);
/* An address of this machine that the device does not have. */
struct sockaddr_in6 address_without_device(struct rig *rig);

/* end.c */
void end_open(struct end *end);
void end_create(struct end *end);
void end_swap_cards(struct end *end);
void end_connect(struct end *end);
/* Creates, swaps cards, connects and warms up. */
void end_establish(struct end *end);
void end_close(struct end *end);
/* Leaves every object to process exit. */
void end_abandon(struct end *end);
/* The last thing an end does before a call that will not return. */
void announce_hang(struct end *end);
uint64_t or_default(uint64_t asked_for, uint64_t fallback);

/* A signaled request from the start of our MR to the start of the peer's. */
void request_init(struct request *request, struct end *end, uint64_t wr_id);
/* A chain of them, with wr_ids that count up. */
struct request *chain_new(struct end *end, uint32_t count, uint64_t first_wr_id);
/* On the server, if the opcode needs them; then both ends meet. */
void provide_receives(struct end *end, uint32_t count);
void post_receive(struct end *end, uint64_t wr_id, uint32_t length);
struct ibv_wc wait_for_completion(struct end *end);
/* Posts, and waits for success. */
void transfer(struct end *end, struct request *request);
/* Both ends call it: good requests, one at a time. */
void warm_up(struct end *end);
void state_request(const struct request *request);
/* Posts the culprit amid --ahead and --behind good requests, and returns its status. */
enum ibv_wc_status post_culprit(struct end *end, struct request *culprit);
uint32_t requests_around_culprit(void);

#endif
