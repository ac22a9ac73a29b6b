/* How every call reports failure: a code for the program and a sentence for the person. */
#ifndef STATGROVE_STATUS_H
#define STATGROVE_STATUS_H

#define SG_API __attribute__((visibility("default")))
#define SG_NODISCARD __attribute__((warn_unused_result))
#ifdef __cplusplus
#define SG_BEGIN_DECLS extern "C" {
#define SG_END_DECLS }
#else
#define SG_BEGIN_DECLS
#define SG_END_DECLS
#endif

SG_BEGIN_DECLS

/* The numbers travel on the wire: add new codes at the end. */
typedef enum {
    SG_OK,
    SG_EINVAL,      /* An argument or an input makes no sense. */
    SG_EUSAGE,      /* An unknown, missing or malformed setting. */
    SG_ENOMEM,      /* Out of memory. */
    SG_EIO,         /* The system refused a file or socket operation. */
    SG_ECORRUPT,    /* Stored or received bytes are damaged. */
    SG_ENOTFOUND,   /* No such name. */
    SG_ESTALE,      /* The stamp is not the current one. */
    SG_ESAMESTAMP,  /* A flush must move the stamp. */
    SG_ESHAPE,      /* Shapes or counts disagree. */
    SG_ERANGE,      /* A value is outside its range. */
    SG_ETYPE,       /* A value has the wrong type. */
    SG_EMISSING,    /* A required value is absent. */
    SG_EPARSE,      /* Text or a record cannot be parsed. */
    SG_ELIMIT,      /* Input is past a documented limit. */
    SG_ETIMEOUT,    /* The deadline passed. */
    SG_EAUTH,       /* The cluster key is missing or wrong, or a path is not allowed. */
    SG_EVERSION,    /* A format or protocol version that this build does not know. */
    SG_EBUSY,       /* Another process holds the resource. */
    SG_ECANCELLED,  /* The caller asked to stop. */
    SG_ELOST,       /* The coordinator's store was restored or replaced, and lost what it had acknowledged. */
    SG_ESUPERSEDED, /* The coordinator's store is not the latest copy, so it serves nothing. */
} sg_status;

/* Filled in on failure. Every function that takes one accepts NULL. */
typedef struct {
    sg_status status;
    char message[1024];
} sg_error;

/* A short, stable label for scripts, such as "stale_stamp". */
SG_API const char *sg_status_name(sg_status status);
SG_API const char *sg_version(void);

SG_END_DECLS
#endif
