#include <stdio.h>
#include <unistd.h>

#include "boost/job.h"
#include "job/fingerprint.h"
#include "tests/sim/world.h"

/* So few rows that no file is cut in two. */
enum { N_ROWS_A_FILE = 14, BAD_FILE = SIM_N_FILES };

/* Numbers, a category, missing values and weights, so that every kind of partial travels. */
static const char *write_file(int index)
{
    test_random random = {(uint64_t)index};
    sg_buf text = {0};
    sg_buf_printf(&text, "a,b,colour,w,y\n");
    for (int row = 0; row < N_ROWS_A_FILE; row++) {
        int a = (int)random_below(&random, 40), b = (int)random_below(&random, 9),
            colour = (int)random_below(&random, 3);
        sg_buf_printf(&text, "%d,", a);
        if (b)
            sg_buf_printf(&text, "%d", b);
        sg_buf_printf(&text, ",c%d,%d,", colour, 1 + row % 3);
        if (index != BAD_FILE || row != 5)
            sg_buf_printf(&text, "%.3f", a * (colour - 0.7) + b + random_unit(&random));
        sg_buf_printf(&text, "\n");
    }
    char name[32];
    snprintf(name, sizeof name, "rows%d.csv", index);
    const char *path = test_file(name, (const char *)text.data);
    sg_buf_release(&text);
    return path;
}

const char *sim_file(int index)
{
    static const char *paths[SIM_N_FILES + 1];
    if (!paths[index] || access(paths[index], R_OK))
        paths[index] = write_file(index);
    return paths[index];
}

sg_job_spec *sim_spec(sim_job job)
{
    const char *paths[SIM_N_FILES];
    for (int i = 0; i < SIM_N_FILES; i++)
        paths[i] = sim_file(job.bad_data && i == SIM_N_FILES - 1 ? BAD_FILE : i);
    sg_table *table;
    sg_job_spec *spec;
    assert_ok(sg_table_from_files(paths, SIM_N_FILES, &table, &test_error));
    assert_ok(sg_table_set_option(table, "label", "y", &test_error));
    assert_ok(sg_table_set_option(table, "weight", "w", &test_error));
    assert_ok(sg_job_spec_new(job.type ? job.type : &sg_boost_job, &spec, &test_error));
    if (job.n_holders) {
        assert_ok(sg_job_spec_add_set(spec, "train", &test_error));
        assert_ok(sg_job_spec_set_data_options(spec, sg_table_options(table), &test_error));
        spec->n_holders = job.n_holders;
        spec->salt = 1;
    } else {
        assert_ok(sg_job_spec_add_table(spec, "train", table, 1, &test_error));
        ck_assert_uint_eq(spec->n_shards, SIM_N_FILES);
    }
    sg_table_free(table);
    if (spec->type == &sg_boost_job) {
        sg_params *params = sg_boost_params(spec);
        params->rounds = job.rounds ? job.rounds : 5;
        params->seed = job.seed;
        params->max_depth = 2;
        params->subsample = 0.8;
    }
    spec->n_workers_expected = job.n_workers_expected;
    spec->priority = job.priority;
    spec->time_limit_ms = job.time_limit_ms;
    assert_ok(sg_job_identify(spec, &test_error));
    return spec;
}

sg_buf sim_fault_free_model(sim_job job)
{
    sim *outer = sim_current, *cluster = sim_new((sim_options){.job_type = job.type});
    sim_add_worker(cluster, (sim_worker_options){0});
    sg_buf model = {0};
    uint64_t id = sim_submit(cluster, (sim_job){.rounds = job.rounds, .seed = job.seed, .type = job.type});
    assert_ok(sim_finish(cluster, id, &model, &test_error));
    sim_free(cluster);
    sim_current = outer;
    return model;
}
