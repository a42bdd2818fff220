#include "sweep/schedule.h"

#include "sweep/draw.h"

#include <stdlib.h>

kz_status kz_open_schedule(kz_schedule *schedule, const kz_sweep_sink *from) {
    schedule->queues = calloc((size_t)schedule->edge->op_count + 1, sizeof *schedule->queues);
    if (!schedule->queues)
        return kz_out_of_memory();
    for (int i = 0; i < schedule->edge->op_count; i++) {
        kz_op_queue *queue = &schedule->queues[i];
        queue->edge = &schedule->edge->ops[i];
        for (int h = 0; h < schedule->huge->op_count; h++)
            if (schedule->huge->ops[h].op == queue->edge->op)
                queue->huge = &schedule->huge->ops[h];
        KZ_TRY(kz_read_past(from, schedule->registry, schedule->query, queue->edge, &queue->past));
    }
    return KZ_OK;
}

void kz_close_schedule(kz_schedule *schedule) {
    for (int i = 0; schedule->queues && i < schedule->edge->op_count; i++)
        free(schedule->queues[i].past.failures);
    free(schedule->queues);
    schedule->queues = NULL;
}

static bool has_more(const kz_schedule *schedule, const kz_op_queue *queue) {
    const int64_t counts[KZ_CASE_SOURCES] = {queue->past.count, queue->edge->case_count,
                                             queue->huge ? queue->huge->case_count : 0,
                                             schedule->random_cases};
    return !queue->closed && queue->next < counts[schedule->source];
}

kz_op_queue *kz_next_queue(kz_schedule *schedule) {
    kz_op_queue *queues = schedule->queues, *end = queues + schedule->edge->op_count;
    for (; schedule->source < KZ_CASE_SOURCES; schedule->source++) {
        kz_op_queue *least_served = NULL;
        for (kz_op_queue *queue = queues; queue < end; queue++)
            if (has_more(schedule, queue) &&
                (!least_served || queue->seconds < least_served->seconds))
                least_served = queue;
        if (least_served)
            return least_served;
        for (kz_op_queue *queue = queues; queue < end; queue++) {
            queue->next = 0;
            queue->seconds = 0;
        }
    }
    return NULL;
}

static void make_past_job(const kz_op_queue *queue, const kz_past_failure *failure, kz_job *job) {
    kz_op_plan alone = {queue->edge->op, {{failure->trial}, 1}};
    kz_make_job(&alone, &failure->c, job);
    job->placement = failure->placement;
}

/* A case's shard follows from its axes, so no two shards meet even with different seeds. */
bool kz_take_job(const kz_schedule *schedule, kz_op_queue *queue, kz_job *job) {
    int64_t index = queue->next++;
    const kz_op_plan *listed = schedule->source == KZ_HUGE ? queue->huge : queue->edge;
    if (schedule->source == KZ_PAST)
        make_past_job(queue, &queue->past.failures[index], job);
    else if (schedule->source == KZ_RANDOM)
        kz_draw_job(schedule->registry, schedule->query, queue->edge, schedule->seed, index, job);
    else
        kz_make_job(listed, &listed->cases[index].c, job);
    kz_case c = kz_job_case(schedule->registry, job);
    if (schedule->source != KZ_PAST)
        job->placement = kz_draw_fence(&c);
    return kz_case_hash(&c) % (uint64_t)schedule->shard.count ==
           (uint64_t)schedule->shard.index - 1;
}

int64_t kz_count_unreached(kz_schedule *schedule) {
    int64_t count = 0;
    kz_job job;
    schedule->random_cases = 0;
    for (kz_op_queue *queue = kz_next_queue(schedule); queue; queue = kz_next_queue(schedule))
        count += kz_take_job(schedule, queue, &job);
    return count;
}
