/* TensorFlow's decoding operations; docs/reference/decoding.md has the details. The caller owns and releases
 * every output, which is {0} on failure. All are safe to call from any number of threads. */
#ifndef STATGROVE_DECODE_H
#define STATGROVE_DECODE_H

#include <statgrove/tensor.h>

SG_BEGIN_DECLS

/* int64 indices [n, rank], values [n], and an int64 dense_shape [rank]. */
typedef struct {
    sg_tensor indices, values, dense_shape;
} sg_sparse_tensor;

SG_API void sg_sparse_tensor_release(sg_sparse_tensor *sparse);

/* {0} gives TensorFlow's defaults. */
typedef struct {
    const char *field_delim; /* One byte; NULL for a comma. */
    bool ignore_quotes;      /* TensorFlow's use_quote_delim, reversed. */
    const char *na_value;
    const int64_t *select_cols; /* NULL for every field. */
    size_t n_select_cols;
} sg_csv_settings;

/* Each default gives its column's type (int32, int64, float32, float64 or string) and holds one value, or
 * none if the column is required. Each of the columns gets the shape of `records`. `settings` may be NULL. */
SG_API SG_NODISCARD sg_status sg_decode_csv(const sg_tensor *records, const sg_tensor *defaults,
                                            size_t n_columns, const sg_csv_settings *settings,
                                            sg_tensor *columns, sg_error *err);

enum { SG_ANY_LENGTH = -1 };

/* Reads each string as elements of `dtype`, along a new last axis. Unless fixed_length is SG_ANY_LENGTH, the
 * strings are first cut or padded with zeros to that many bytes. */
SG_API SG_NODISCARD sg_status sg_decode_raw(const sg_tensor *input, sg_dtype dtype, bool little_endian,
                                            int64_t fixed_length, sg_tensor *out, sg_error *err);

typedef enum { SG_FIXED_LEN, SG_VAR_LEN, SG_FIXED_LEN_SEQUENCE, SG_SPARSE_FEATURE } sg_feature_form;

typedef struct {
    const char *key;
    sg_feature_form form;
    sg_dtype dtype; /* float32, int64 or string. */
    sg_shape shape;
    const sg_tensor *default_value; /* May be NULL. For a sequence, the scalar to pad with. */
    bool allow_missing;             /* A sequence needs it. */
    /* A sparse feature: a list of coordinates for each axis of `shape`, and a list of values. */
    const char *const *index_keys;
    const char *value_key;
    bool already_sorted;
} sg_feature_spec;

/* `dense` for the two fixed forms, else `sparse`. */
typedef struct {
    sg_tensor dense;
    sg_sparse_tensor sparse;
} sg_parsed_feature;

SG_API void sg_parsed_feature_release(sg_parsed_feature *feature);
/* Parses a vector of serialized tf.Examples into out[0 .. n_specs). `names`, which may be NULL, has a string
 * for each example, to call it by in errors. */
SG_API SG_NODISCARD sg_status sg_parse_example(const sg_tensor *serialized, const sg_tensor *names,
                                               const sg_feature_spec *specs, size_t n_specs,
                                               sg_parsed_feature *out, sg_error *err);
/* The same without the batch axis. `name` may be NULL. */
SG_API SG_NODISCARD sg_status sg_parse_single_example(sg_string serialized, const char *name,
                                                      const sg_feature_spec *specs, size_t n_specs,
                                                      sg_parsed_feature *out, sg_error *err);

/* TensorFlow's out_type: string or variant. */
typedef enum { SG_AS_BYTES, SG_AS_VALUES } sg_serial_form;

/* Triples of indices, values and dense shape, in one of two forms. */
typedef struct {
    sg_tensor bytes;          /* Strings [3] or [N, 3], each a TensorProto; unused if there are values. */
    sg_sparse_tensor *values; /* Or one tensor for each triple. */
    size_t n_values;
} sg_serialized_sparse;

SG_API void sg_serialized_sparse_release(sg_serialized_sparse *serialized);
SG_API SG_NODISCARD sg_status sg_serialize_sparse(const sg_sparse_tensor *sparse, sg_serial_form form,
                                                  sg_serialized_sparse *out, sg_error *err);
/* A triple for each row, without the first axis. The indices must be in range and strictly ascending. */
SG_API SG_NODISCARD sg_status sg_serialize_many_sparse(const sg_sparse_tensor *sparse, sg_serial_form form,
                                                       sg_serialized_sparse *out, sg_error *err);
SG_API SG_NODISCARD sg_status sg_deserialize_sparse(const sg_serialized_sparse *serialized, sg_dtype dtype,
                                                    sg_sparse_tensor *out, sg_error *err);
/* Adds the row axis back; each other axis gets the largest of its sizes. */
SG_API SG_NODISCARD sg_status sg_deserialize_many_sparse(const sg_serialized_sparse *serialized,
                                                         sg_dtype dtype, sg_sparse_tensor *out,
                                                         sg_error *err);

/* Every record of a TFRecord file, which may be gzip or zstd, as a vector of strings. Verifies the checksums.
 */
SG_API SG_NODISCARD sg_status sg_read_tfrecord(const char *path, sg_tensor *out, sg_error *err);

SG_END_DECLS
#endif
