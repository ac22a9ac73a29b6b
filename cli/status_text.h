/* A coordinator's status report as text for a terminal. */
#ifndef SG_CLI_STATUS_TEXT_H
#define SG_CLI_STATUS_TEXT_H

#include "coordinator/monitor/status_views.h"

sg_view sg_view_terminal;

#endif
