/* Finds the processors that this process may use, despite OpenMP's binding. */
#include "common/base/affinity.h"

#include <omp.h>
#include <stdlib.h>

bool sg_affinity_get(cpu_set_t *allowed)
{
    int n_places = omp_get_num_places(), ids[CPU_SETSIZE];
    if (!n_places)
        return sched_getaffinity(0, sizeof *allowed, allowed) == 0;
    CPU_ZERO(allowed);
    for (int place = 0; place < n_places; place++) {
        int n_ids = omp_get_place_num_procs(place);
        if (n_ids > CPU_SETSIZE)
            return false;
        omp_get_place_proc_ids(place, ids);
        for (int i = 0; i < n_ids; i++)
            CPU_SET((size_t)ids[i], allowed);
    }
    return true;
}

bool sg_affinity_unbind(void)
{
    cpu_set_t allowed;
    if (omp_get_proc_bind() == omp_proc_bind_false)
        return false;
    if (sg_affinity_get(&allowed))
        sched_setaffinity(0, sizeof allowed, &allowed);
    /* A runtime may bind for reasons of its own, and must not make the program start for ever. */
    bool was_asked = getenv("OMP_PROC_BIND") || getenv("OMP_PLACES") || getenv("GOMP_CPU_AFFINITY");
    unsetenv("OMP_PROC_BIND");
    unsetenv("OMP_PLACES");
    unsetenv("GOMP_CPU_AFFINITY");
    return was_asked;
}
