#include <stdlib.h>
#include <unistd.h>

#include "cli/command.h"

int main(int argc, char **argv)
{
    char *self = realpath("/proc/self/exe", NULL);
    /* Idle OpenMP threads spin for long, on cores that other workers need. The runtime reads its policy
     * before main, so changing it takes a fresh start. A short spin still bridges the gaps between parallel
     * regions. */
    if (self && argc > 1 && sg_cli_computes(argv[1]) && !getenv("OMP_WAIT_POLICY") &&
        !getenv("GOMP_SPINCOUNT") && setenv("GOMP_SPINCOUNT", "3000", 1) == 0)
        execv(self, argv);
    int code = sg_cli_main(argc, argv, self);
    free(self);
    return code;
}
