#include "sweep/schedule.h"

#include "sweep/draw.h"

#include <stdlib.h>

kz_status kz_open_schedule(kz_schedule *schedule, const kz_database *failures) {
    schedule->lanes = calloc((size_t)schedule->edge->op_count + 1, sizeof *schedule->lanes);
    if (!schedule->lanes)
        return kz_out_of_memory();
    for (int i = 0; i < schedule->edge->op_count; i++) {
        kz_lane *lane = &schedule->lanes[i];
        lane->edge = &schedule->edge->ops[i];
        for (int h = 0; h < schedule->huge->op_count; h++)
            if (schedule->huge->ops[h].op == lane->edge->op)
                lane->huge = &schedule->huge->ops[h];
        KZ_TRY(
            kz_read_past(failures, schedule->registry, schedule->query, lane->edge, &lane->past));
    }
    return KZ_OK;
}

void kz_close_schedule(kz_schedule *schedule) {
    for (int i = 0; schedule->lanes && i < schedule->edge->op_count; i++)
        free(schedule->lanes[i].past.failures);
    free(schedule->lanes);
    schedule->lanes = NULL;
}

static bool has_more(const kz_schedule *schedule, const kz_lane *lane) {
    const int64_t counts[KZ_SWEEP_STAGES] = {lane->past.count, lane->edge->case_count,
                                             lane->huge ? lane->huge->case_count : 0,
                                             schedule->random_cases};
    return !lane->closed && lane->next < counts[schedule->stage];
}

kz_lane *kz_next_lane(kz_schedule *schedule) {
    kz_lane *lanes = schedule->lanes, *end = lanes + schedule->edge->op_count;
    for (; schedule->stage < KZ_SWEEP_STAGES; schedule->stage++) {
        kz_lane *poorest = NULL;
        for (kz_lane *lane = lanes; lane < end; lane++)
            if (has_more(schedule, lane) && (!poorest || lane->seconds < poorest->seconds))
                poorest = lane;
        if (poorest)
            return poorest;
        for (kz_lane *lane = lanes; lane < end; lane++) {
            lane->next = 0;
            lane->seconds = 0;
        }
    }
    return NULL;
}

static void make_past_job(const kz_lane *lane, const kz_past_failure *failure, kz_job *job) {
    kz_op_plan alone = {lane->edge->op, {{failure->trial}, 1}};
    kz_make_job(&alone, &failure->c, job);
    job->placement = failure->placement;
}

/* A case's shard follows from its axes, so no two shards meet even with different seeds. */
bool kz_take_job(const kz_schedule *schedule, kz_lane *lane, kz_job *job) {
    int64_t index = lane->next++;
    const kz_op_plan *listed = schedule->stage == KZ_HUGE ? lane->huge : lane->edge;
    if (schedule->stage == KZ_PAST)
        make_past_job(lane, &lane->past.failures[index], job);
    else if (schedule->stage == KZ_RANDOM)
        kz_draw_job(schedule->registry, schedule->query, lane->edge, schedule->seed, index, job);
    else
        kz_make_job(listed, &listed->cases[index].c, job);
    kz_case c = kz_job_case(schedule->registry, job);
    if (schedule->stage != KZ_PAST)
        job->placement = kz_draw_fence(&c);
    return kz_case_hash(&c) % (uint64_t)schedule->shard.count ==
           (uint64_t)schedule->shard.index - 1;
}

int64_t kz_count_unreached(kz_schedule *schedule) {
    int64_t count = 0;
    kz_job job;
    schedule->random_cases = 0;
    for (kz_lane *lane = kz_next_lane(schedule); lane; lane = kz_next_lane(schedule))
        count += kz_take_job(schedule, lane, &job);
    return count;
}
