/* Turns the core's view of a job into entries, so that every kind of read works on it as on any other. */
#include "coordinator/stats/job_container.h"

#include "common/base/json.h"
#include "common/tensor/codec.h"

#define PREFIX "statgrove/job/"
#define MODEL "model"

bool sg_is_job_container(sg_bytes container, uint64_t *id)
{
    enum { N_DIGITS = 16 };
    char digits[N_DIGITS + 1] = "";
    if (container.size != strlen(PREFIX) + N_DIGITS || memcmp(container.data, PREFIX, strlen(PREFIX)) != 0)
        return false;
    memcpy(digits, container.data + strlen(PREFIX), N_DIGITS);
    if (id)
        *id = strtoull(digits, NULL, 16);
    return strspn(digits, "0123456789abcdef") == N_DIGITS;
}

static sg_status add_entry(sg_job_container *container, sg_registry *registry, const char *name,
                           uint64_t round, sg_tensor value, sg_error *err)
{
    SG_SCOPED(sg_buf) data = {0};
    sg_tensor_write(&value, &data);
    sg_item item = {SG_KIND_PARAM, .stamp = (int64_t)round, .container = container->name,
                    .name = sg_bytes_of_text(name), .data = sg_buf_bytes(&data)};
    sg_entry *entry;
    SG_TRY(sg_buf_status(&data, err));
    SG_TRY(sg_registry_insert(registry, &item, &entry, err));
    container->n_entries++;
    return sg_generation_open(entry, &item, SG_UNLIMITED_BUDGET, &entry->generation, err);
}

static sg_tensor byte_tensor(const sg_buf *bytes)
{
    return (sg_tensor){SG_UINT8, {1, {(int64_t)bytes->size}}, bytes->data};
}

static sg_status add_metrics(sg_job_container *container, sg_registry *registry, const sg_job_view *job,
                             sg_error *err)
{
    const char *set, *metric;
    json_t *metrics, *value;
    json_object_foreach (job->metrics, set, metrics) {
        json_object_foreach (metrics, metric, value) {
            char name[SG_MAX_NAME_SIZE + 2];
            double number = sg_json_real(value);
            snprintf(name, sizeof name, "%s/%s", set, metric);
            if (sg_name_check(sg_bytes_of_text(name), "name", NULL) == SG_OK) /* Else only the JSON has it. */
                SG_TRY(add_entry(container, registry, name, job->round, (sg_tensor){SG_FLOAT64, {0}, &number},
                                 err));
        }
    }
    SG_SCOPED(sg_buf) text = {0};
    sg_json_write(job->metrics, 0, &text);
    SG_TRY(sg_buf_status(&text, err));
    return add_entry(container, registry, "metrics", job->round, byte_tensor(&text), err);
}

sg_status sg_job_container_open(sg_job_container *container, sg_registry *registry,
                                const sg_service_host *host, const sg_item *items, size_t n_items,
                                bool with_values, sg_error *err)
{
    uint64_t id = 0;
    bool names_model = false;
    for (const sg_item *item = items; n_items--; item++) {
        if (!sg_is_job_container(item->container, NULL))
            continue;
        if (container->name.size && sg_bytes_compare(container->name, item->container) != 0)
            return sg_fail(err, SG_ELIMIT, "a request reads one job's container at most");
        container->name = item->container;
        names_model |= !item->name.size || sg_bytes_compare(item->name, sg_bytes_of_text(MODEL)) == 0;
    }
    if (!sg_is_job_container(container->name, &id) || !host->view_job)
        return SG_OK;
    sg_job_view job = {0};
    sg_status rc = host->view_job(host->context, id,
                                  with_values && names_model ? SG_VIEW_RESULT : SG_VIEW_METRICS, &job, err);
    container->must_wait = rc == SG_EBUSY;
    if (rc == SG_OK && job.has_result)
        rc = add_entry(container, registry, MODEL, job.round, byte_tensor(&job.result), err);
    if (rc == SG_OK && job.metrics)
        rc = add_metrics(container, registry, &job, err);
    json_decref(job.metrics);
    sg_buf_release(&job.result);
    return rc;
}

void sg_job_container_close(sg_job_container *container, sg_registry *registry)
{
    for (; container->n_entries; container->n_entries--) {
        UT_hash_table *table = registry->entries->hh.tbl;
        sg_registry_remove(registry, ELMT_FROM_HH(table, table->tail));
    }
}
