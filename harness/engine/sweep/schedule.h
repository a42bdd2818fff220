/* The order of a sweep's cases on one device: past failures, edge cases, huge cases, and then
 * random ones without end. Within each of these, the op that has had the least time goes next. */
#ifndef KZOO_SCHEDULE_H
#define KZOO_SCHEDULE_H

#include "sweep/past.h"

typedef enum { KZ_PAST, KZ_EDGE, KZ_HUGE, KZ_RANDOM, KZ_CASE_SOURCES } kz_case_source;

/* One op's place in the schedule. */
typedef struct {
    const kz_op_plan *edge, *huge; /* the second may be NULL */
    kz_past past;
    int64_t next;   /* in the current source */
    double seconds; /* likewise; the caller adds to it */
    bool closed;    /* set by the caller, to give the op no more cases */
} kz_op_queue;

/* Set the fields before `queues`, and zero the rest. Close it whatever opening returns. */
typedef struct {
    const kz_registry *registry;
    const kz_query *query;
    const kz_case_plan *edge, *huge;
    uint64_t seed;
    kz_shard shard;
    int64_t random_cases; /* for each op, over all shards */

    kz_op_queue *queues; /* one for each op of `edge` */
    kz_case_source source;
} kz_schedule;

kz_status kz_open_schedule(kz_schedule *schedule, const kz_sweep_sink *from);
void kz_close_schedule(kz_schedule *schedule);

/* Gives the queue whose turn it is, or NULL at the end. */
kz_op_queue *kz_next_queue(kz_schedule *schedule);

/* Takes the queue's next case, with the fence that it would get on the CPU. False if the case is
 * another shard's. */
bool kz_take_job(const kz_schedule *schedule, kz_op_queue *queue, kz_job *job);

/* How many of this shard's cases, other than random ones, have not been taken. Ends the schedule.
 */
int64_t kz_count_unreached(kz_schedule *schedule);

#endif
