/* Warnings: what a call has to say although it succeeds, such as that a model overfits. */
#ifndef STATGROVE_WARNING_H
#define STATGROVE_WARNING_H

#include <statgrove/status.h>

SG_BEGIN_DECLS

/* The message is one line of UTF-8, valid during the call. The handler must not call the library. */
typedef void sg_warning_handler(void *context, const char *message);

/* Sends the warnings of this thread's calls to the handler. With NULL, as at first, they go to stderr. */
SG_API void sg_set_warning_handler(sg_warning_handler *handler, void *context);

SG_END_DECLS
#endif
