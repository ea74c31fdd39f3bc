#include "observe/histogram.h"

#include "base/minmax.h"

enum {
    PER_OCTAVE = 1 << BUCKET_BITS
};

/* A power of two is the top of its bucket, as a bound is in Prometheus. */
static unsigned bucket_of(int64_t time)
{
    uint64_t below = time > 0 ? (uint64_t)time - 1 : 0;
    unsigned shift = 63 - BUCKET_BITS - (unsigned)__builtin_clzll(below | PER_OCTAVE);
    return shift * PER_OCTAVE + (unsigned)(below >> shift);
}

static uint64_t top_of(unsigned bucket)
{
    unsigned shift = bucket < PER_OCTAVE ? 0 : bucket / PER_OCTAVE - 1;
    return (uint64_t)(bucket - shift * PER_OCTAVE + 1) << shift;
}

void filch_histogram_add(struct histogram *histogram, int64_t time, uint64_t weight)
{
    int64_t max = LOAD(histogram->max, relaxed);
    while (max < time && !CAS(histogram->max, &max, time, relaxed, relaxed))
        continue;
    double sum = LOAD(histogram->sum, relaxed);
    while (!CAS(histogram->sum, &sum, sum + (double)time * (double)weight, relaxed, relaxed))
        continue;
    FETCH_ADD(histogram->weights[bucket_of(time)], weight, relaxed);
    FETCH_ADD(histogram->samples, 1, relaxed);
}

void filch_histogram_clear(struct histogram *histogram)
{
    for (unsigned i = 0; i < BUCKETS; i++)
        STORE(histogram->weights[i], 0, relaxed);
    STORE(histogram->samples, 0, relaxed);
    STORE(histogram->sum, 0, relaxed);
    STORE(histogram->max, 0, relaxed);
}

void filch_histogram_read(struct histogram *histogram, struct distribution *distribution)
{
    distribution->samples = LOAD(histogram->samples, relaxed);
    distribution->tasks = 0;
    for (unsigned i = 0; i < BUCKETS; i++)
        distribution->tasks += distribution->weights[i] = LOAD(histogram->weights[i], relaxed);
    distribution->sum = LOAD(histogram->sum, relaxed);
    distribution->max = LOAD(histogram->max, relaxed);
}

static int64_t percentile(const struct distribution *distribution, unsigned thousandths)
{
    uint64_t rank = distribution->tasks - distribution->tasks * (1000 - thousandths) / 1000;
    unsigned bucket = 0;
    for (uint64_t within = distribution->weights[0]; within < rank;)
        within += distribution->weights[++bucket];
    uint64_t top = top_of(bucket);
    return top < (uint64_t)distribution->max ? (int64_t)top : distribution->max;
}

filch_percentiles filch_distribution_percentiles(const struct distribution *distribution)
{
    if (distribution->tasks == 0)
        return (filch_percentiles){0};
    int64_t mean = (int64_t)(distribution->sum / (double)distribution->tasks);
    return (filch_percentiles){.samples = distribution->samples,
                               .tasks = distribution->tasks,
                               .mean = min_of(mean, distribution->max),
                               .p50 = percentile(distribution, 500),
                               .p90 = percentile(distribution, 900),
                               .p99 = percentile(distribution, 990),
                               .p999 = percentile(distribution, 999),
                               .max = distribution->max};
}

uint64_t filch_distribution_within(const struct distribution *distribution, int64_t time)
{
    uint64_t within = 0;
    for (unsigned i = 0; i <= bucket_of(time); i++)
        within += distribution->weights[i];
    return within;
}
