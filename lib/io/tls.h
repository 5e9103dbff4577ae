/* TLS over memory buffers, so that the link keeps the socket to itself. */
#ifndef REDLOCK_IO_TLS_H
#define REDLOCK_IO_TLS_H

#include "io/config.h"

typedef struct redlock__tls_context redlock__tls_context;

/* Loads the CAs and the client certificate. REDLOCK_INVALID in a build without TLS. */
redlock_status redlock__tls_context_new(const redlock_config *config,
                                        redlock__tls_context **context, redlock_error *error);
void redlock__tls_context_free(redlock__tls_context *context);

#endif
