"""The structures of the public headers, each with its C name as its docstring. A test compares the layouts."""

from __future__ import annotations

import ctypes as c
from ctypes import POINTER, Structure, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint64, c_void_p

from ._tensor import Shape, Tensor

KINDS = ("scalar", "tensor", "quantile", "metric", "param", "any", "embedding", "dense")


class MetricValue(Structure):
    """sg_metric_value"""

    _fields_ = (("set", c_char_p), ("name", c_char_p), ("value", c_double))


class Progress(Structure):
    """sg_progress"""

    _fields_ = (
        ("phase", c_char_p),
        ("waiting_for", c_char_p),
        ("round", c_uint64),
        ("n_rounds", c_uint64),
        ("round_is_new", c_int),
        ("metrics", POINTER(MetricValue)),
        ("n_metrics", c_size_t),
        ("n_job_rounds_done", c_uint64),
        ("n_job_rounds", c_uint64),
    )


class CustomRows(Structure):
    """sg_custom_rows"""

    _fields_ = (
        *((name, c_size_t) for name in ("n_rows", "n_outputs", "n_labels", "set")),
        ("first_row", c_uint64),
        ("margins", POINTER(c_double)),
        ("labels", POINTER(c_double)),
        ("queries", POINTER(c_uint64)),
        ("weights", POINTER(c_double)),
        ("predictions", POINTER(c_double)),
    )


Gradients = c.CFUNCTYPE(c_int, c_void_p, POINTER(CustomRows), POINTER(c.c_float), POINTER(c.c_float))
Terms = c.CFUNCTYPE(c_int, c_void_p, POINTER(CustomRows), POINTER(c_double))


class CustomHead(Structure):
    """sg_custom_head"""

    _fields_ = (("n_outputs", c_size_t), ("gradients", Gradients), ("context", c_void_p))


class CustomMetric(Structure):
    """sg_custom_metric"""

    _fields_ = (
        ("name", c_char_p),
        ("higher_is_better", c_int),
        ("n_terms", c_size_t),
        ("terms", Terms),
        ("value", c_void_p),
        ("context", c_void_p),
    )


class WorkerOptions(Structure):
    """sg_worker_options"""

    _fields_ = (
        ("coordinator", c_char_p),
        ("key_file", c_char_p),
        ("insecure", c_bool),
        ("name", c_char_p),
        ("n_threads", c_int),
        ("memory_bytes", c_uint64),
        ("once", c_bool),
        ("tables", POINTER(c_void_p)),
        ("n_tables", c_size_t),
        ("part", c_char_p),
    )


class WorkerHost(Structure):
    """sg_worker_host"""

    _fields_ = (("scratch", c_char_p), ("listen", c_char_p), ("advertise", c_char_p))


class Stats(Structure):
    """sg_stats"""

    _fields_ = tuple((name, Tensor) for name in ("partition_ids", "feature_ids", "dimensions", "gradients", "hessians"))


class NamedTensors(Structure):
    """sg_named_tensors"""

    _fields_ = (("count", c_size_t), ("names", POINTER(c_char_p)), ("tensors", POINTER(Tensor)))


class MetricBatch(Structure):
    """sg_metric_batch"""

    _fields_ = tuple((name, POINTER(Tensor)) for name in ("predictions", "labels", "weights"))


class SweepOptions(Structure):
    """sg_sweep_options"""

    _fields_ = (
        ("tries", POINTER(c_char_p)),
        ("n_tries", c_size_t),
        ("n_samples", c_uint64),
        ("seed", c_uint64),
        ("drops_none", c_bool),
        ("callback", c_void_p),
        ("context", c_void_p),
    )


class MetricVariable(Structure):
    """sg_metric_variable"""

    _fields_ = (("name", c_char_p), ("shape", Shape), ("initial", POINTER(Tensor)), ("collections", c_char_p))


MetricUpdate = c.CFUNCTYPE(c_int, c_void_p, c_void_p, POINTER(MetricBatch), c_void_p)
MetricResult = c.CFUNCTYPE(c_int, c_void_p, POINTER(NamedTensors), POINTER(Tensor), c_void_p)


class MetricDefinition(Structure):
    """sg_metric_definition"""

    _fields_ = (
        ("type", c_char_p),
        ("variables", POINTER(MetricVariable)),
        ("n_variables", c_size_t),
        ("update", MetricUpdate),
        ("value", MetricResult),
        ("context", c_void_p),
    )


class NamedInput(Structure):
    """sg_named_input"""

    _fields_ = (("name", c_char_p), ("tensor", POINTER(Tensor)))


class NamedInputs(Structure):
    """sg_named_inputs"""

    _fields_ = (("items", POINTER(NamedInput)), ("count", c_size_t))


class HeadSettings(Structure):
    """sg_head_settings"""

    _fields_ = (
        ("type", c_char_p),
        ("size", c_size_t),
        *((name, c_char_p) for name in ("name", "label_name", "weight_column", "query_column", "parameters")),
        ("thresholds", POINTER(c_double)),
        ("n_thresholds", c_size_t),
        ("metric_class_ids", POINTER(c_int64)),
        ("n_metric_class_ids", c_size_t),
    )


class HeadResult(Structure):
    """sg_head_result"""

    _fields_ = (
        ("predictions", NamedTensors),
        ("loss", c_double),
        *((name, Tensor) for name in ("gradients", "hessians", "input_gradients")),
        ("variable_gradients", NamedTensors),
        ("metrics", NamedTensors),
    )


class HeadCall(Structure):
    """sg_head_call"""

    _fields_ = (
        ("mode", c_int),
        ("features", NamedInputs),
        ("labels", POINTER(Tensor)),
        ("labels_by_name", NamedInputs),
        ("logits", POINTER(Tensor)),
        ("logits_by_name", NamedInputs),
        ("logits_input", POINTER(Tensor)),
        ("scope", c_char_p),
        ("diagonal_hessians", c_bool),
        ("train", c_void_p),
        ("context", c_void_p),
    )


class RowKeys(Structure):
    """sg_row_keys"""

    _fields_ = tuple((name, POINTER(Tensor)) for name in ("partition_ids", "feature_ids", "dimensions"))


class Setting(Structure):
    """sg_setting"""

    _fields_ = (("name", c_char_p), ("value", c_char_p))


OptionSink = c.CFUNCTYPE(c_int, c_void_p, c_size_t, POINTER(Setting), c_void_p)


class Settings(Structure):
    """sg_settings"""

    _fields_ = (("items", POINTER(Setting)), ("count", c_size_t))


class InputSpec(Structure):
    """sg_input_spec"""

    _fields_ = (("name", c_char_p), ("dtype", c_int), ("shape", Shape))


class Signature(Structure):
    """sg_signature"""

    _fields_ = (
        ("features", POINTER(InputSpec)),
        ("n_features", c_size_t),
        ("labels", POINTER(InputSpec)),
        ("n_labels", c_size_t),
    )


class FunctionInput(Structure):
    """sg_function_input"""

    _fields_ = (("features", NamedInputs), ("labels", NamedInputs), ("examples", POINTER(Tensor)), ("table", c_void_p))


class FunctionResult(Structure):
    """sg_function_result"""

    _fields_ = (("n_rows", c_uint64), ("predictions", Tensor), ("classes", Tensor), ("metrics", NamedTensors))


class ClientOptions(Structure):
    """sg_client_options"""

    _fields_ = (
        ("endpoint", c_char_p),
        ("key_file", c_char_p),
        ("insecure", c_bool),
        ("timeout_s", c_double),
        ("window", c_size_t),
        ("window_bytes", c_size_t),
    )


class Handle(Structure):
    """sg_handle"""

    _fields_ = (("kind", c_int), ("container", c_char_p), ("name", c_char_p))


class AccumulatorSettings(Structure):
    """sg_accumulator_settings"""

    _fields_ = (
        ("stamp", c_int64),
        ("history", c_size_t),
        ("gradient_shape", Shape),
        ("hessian_shape", Shape),
        ("fraction_bits", c.c_uint),
        ("epsilon", c_double),
        ("num_quantiles", c_size_t),
        ("generate_quantiles", c_bool),
        ("metric", c_void_p),
    )


class Contents(Structure):
    """sg_contents"""

    _fields_ = (
        ("handle", Handle),
        ("stats", POINTER(Stats)),
        ("sketch", c_void_p),
        ("metric", c_void_p),
        ("value", POINTER(Tensor)),
    )


class Add(Structure):
    """sg_add"""

    _fields_ = (
        ("stamp", c_int64),
        ("contents", POINTER(Contents)),
        ("n_contents", c_size_t),
        ("shards", POINTER(c.c_uint32)),
        ("n_shards", c_size_t),
    )


class AddResult(Structure):
    """sg_add_result"""

    _fields_ = (("outcome", c_int), ("stamp", c_int64))


class PushReport(Structure):
    """sg_push_report"""

    _fields_ = (*((name, c_uint64) for name in ("n_applied", "n_stale", "n_repeated", "n_failed")), ("stamp", c_int64))


class Summary(Structure):
    """sg_summary"""

    _fields_ = (
        ("handle", Handle),
        ("settings", AccumulatorSettings),
        ("stamp", c_int64),
        ("next_stamp", c_int64),
        ("n_updates", c_uint64),
        ("n_slots", c_uint64),
        ("memory_bytes", c_uint64),
        ("shards", Tensor),
        ("stats", Stats),
        ("sketch", c_void_p),
        ("metric", c_void_p),
        ("value", Tensor),
        ("is_flushed", c_bool),
        ("has_boundaries", c_bool),
        ("merged_early", c_bool),
        ("boundaries", Tensor),
        ("kept_stamps", Tensor),
    )


class Summaries(Structure):
    """sg_summaries"""

    _fields_ = (("items", POINTER(Summary)), ("count", c_size_t), ("repeated", c_bool))


class KeySelection(Structure):
    """sg_key_selection"""

    _fields_ = (("partition_ids", POINTER(Tensor)), ("feature_ids", POINTER(Tensor)))


class ContainerUsage(Structure):
    """sg_container_usage"""

    _fields_ = tuple((name, c_uint64) for name in ("n_entries", "memory_bytes", "limit_bytes"))


class Lease(Structure):
    """sg_lease"""

    _fields_ = (
        ("handle", Handle),
        ("stamp", c_int64),
        ("n_shards", c.c_uint32),
        ("duration_s", c_double),
        ("outlives_client", c_bool),
        ("timeout_s", c_double),
    )


class Flush(Structure):
    """sg_flush"""

    _fields_ = (
        ("stamp", c_int64),
        ("next_stamp", c_int64),
        ("handles", POINTER(Handle)),
        ("n_handles", c_size_t),
        ("params", POINTER(Contents)),
        ("n_params", c_size_t),
        ("may_repeat", c_bool),
        ("keeps_boundaries", c_bool),
    )


class Wait(Structure):
    """sg_wait"""

    _fields_ = (
        ("handle", Handle),
        ("condition", c_int),
        ("stamp", c_int64),
        ("count", c_uint64),
        ("timeout_s", c_double),
    )


class SparseTensor(Structure):
    """sg_sparse_tensor"""

    _fields_ = (("indices", Tensor), ("values", Tensor), ("dense_shape", Tensor))


class CsvSettings(Structure):
    """sg_csv_settings"""

    _fields_ = (
        ("field_delim", c_char_p),
        ("ignore_quotes", c_bool),
        ("na_value", c_char_p),
        ("select_cols", POINTER(c_int64)),
        ("n_select_cols", c_size_t),
    )


class FeatureSpec(Structure):
    """sg_feature_spec"""

    _fields_ = (
        ("key", c_char_p),
        ("form", c_int),
        ("dtype", c_int),
        ("shape", Shape),
        ("default_value", POINTER(Tensor)),
        ("allow_missing", c_bool),
        ("index_keys", POINTER(c_char_p)),
        ("value_key", c_char_p),
        ("already_sorted", c_bool),
    )


class ParsedFeature(Structure):
    """sg_parsed_feature"""

    _fields_ = (("dense", Tensor), ("sparse", SparseTensor))


class SerializedSparse(Structure):
    """sg_serialized_sparse"""

    _fields_ = (("bytes", Tensor), ("values", POINTER(SparseTensor)), ("n_values", c_size_t))


class EmbeddingSettings(Structure):
    """sg_embedding_settings"""

    _fields_ = (
        ("stamp", c_int64),
        ("history", c_size_t),
        ("shape", Shape),
        ("options", c_char_p),
        ("keys", POINTER(Tensor)),
        ("values", POINTER(Tensor)),
    )


class EmbeddingContents(Structure):
    """sg_embedding_contents"""

    _fields_ = (
        ("shape", Shape),
        ("options", c_char_p),
        ("n_flushes", c_uint64),
        *((name, Tensor) for name in ("keys", "values", "state")),
    )
