/* The shell around a member's core: its calls to etcd, its connection to the leader, and its use of the
 * store. */
#ifndef SG_GROUP_SHELL_H
#define SG_GROUP_SHELL_H

#include "coordinator/group/etcd.h"
#include "coordinator/group/group.h"

typedef struct {
    sg_etcd_settings etcd;
    char *name, *advertise;
    double failover_s;
} sg_group_settings;
extern const sg_option sg_group_options[]; /* All but those of `etcd`. */

/* For a store that is about to serve outside any group. Fails if it is a member's. */
SG_NODISCARD sg_status sg_group_refuse_member(sg_store *store, const char *folder, sg_error *err);

typedef struct sg_group_shell sg_group_shell;

/* Checks the settings, before there is a store. They are borrowed. */
SG_NODISCARD sg_status sg_group_shell_new(const sg_group_settings *settings, sg_group_shell **out,
                                          sg_error *err);
/* The three are borrowed too, and `net` is what the listener was made with. */
SG_NODISCARD sg_status sg_group_shell_start(sg_group_shell *shell, sg_store *store,
                                            const sg_net_settings *net, sg_transport *listener,
                                            sg_error *err);
/* Waits for a call to etcd or a read that is under way. Accepts NULL. */
void sg_group_shell_free(sg_group_shell *shell);

sg_group *sg_group_shell_core(sg_group_shell *shell);
/* For sg_async_start: adding to it ends a wait. */
int sg_group_shell_wake_fd(const sg_group_shell *shell);

/* As sg_transport_wait on the listener, with room for two more `fds`. Then it takes all else that has come.
 */
SG_NODISCARD sg_status sg_group_shell_wait(sg_group_shell *shell, struct pollfd *fds, size_t n_fds,
                                           int timeout_ms, sg_error *err);
/* Each calls its namesake in group.h, and carries out the effects. */
SG_NODISCARD sg_status sg_group_shell_step(sg_group_shell *shell, const sg_group_event *event, sg_error *err);
SG_NODISCARD sg_status sg_group_shell_receive(sg_group_shell *shell, const sg_net_event *event, bool *passes,
                                              sg_error *err);
SG_NODISCARD sg_status sg_group_shell_next(sg_group_shell *shell, sg_coordinator_event *event,
                                           sg_message *message, sg_error *err);

#endif
