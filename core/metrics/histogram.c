/* Log-linear buckets, as in Gil Tene's HdrHistogram. */
#include "metrics/read.h"

double lw_histogram_middle(size_t bucket)
{
    size_t dropped_bits = bucket < 128 ? 0 : bucket / 64 - 1;
    uint64_t lowest = (uint64_t)(bucket - dropped_bits * 64) << dropped_bits;
    return (double)lowest + (double)((UINT64_C(1) << dropped_bits) - 1) / 2;
}

static uint64_t nearest(double value)
{
    return (uint64_t)(value * 2 + 1) / 2;
}

void lw_histogram_merge(lw_histogram *into, const lw_histogram *from)
{
    for (size_t bucket = 0; bucket < LW_HISTOGRAM_BUCKETS; bucket++)
        into->counts[bucket] += from->counts[bucket];
}

lw_percentiles lw_histogram_percentiles(const lw_histogram *histogram, double ns_per_unit)
{
    static const uint64_t per_mille[] = {500, 900, 950, 990, 999, 1000};
    lw_percentiles out = {0};
    uint64_t *const slots[] = {&out.p50_ns, &out.p90_ns,  &out.p95_ns,
                               &out.p99_ns, &out.p999_ns, &out.max_ns};
    for (size_t bucket = 0; bucket < LW_HISTOGRAM_BUCKETS; bucket++)
        out.count += histogram->counts[bucket];

    double sum = 0;
    uint64_t seen = 0;
    size_t next = 0;
    for (size_t bucket = 0; seen < out.count; bucket++) {
        uint64_t count = histogram->counts[bucket];
        if (!count)
            continue;
        double ns = lw_histogram_middle(bucket) * ns_per_unit;
        sum += ns * (double)count;
        seen += count;
        while (next < sizeof slots / sizeof *slots && seen * 1000 >= out.count * per_mille[next])
            *slots[next++] = nearest(ns);
    }
    if (out.count)
        out.mean_ns = nearest(sum / (double)out.count);
    return out;
}
