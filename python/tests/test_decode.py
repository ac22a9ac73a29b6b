import numpy as np
import pytest
from statgrove import decode
from support import CHECKOUT


def field(number, payload):
    return bytes([number << 3 | 2, len(payload)]) + payload


def example(**features):
    """A tf.Example of small whole numbers, or of bytes."""

    def listed(values):
        return field(1, field(1, values)) if isinstance(values, bytes) else field(3, field(1, bytes(values)))

    return field(
        1, b"".join(field(1, field(1, key.encode()) + field(2, listed(values))) for key, values in features.items())
    )


def lists(sparse):
    return [part.tolist() for part in sparse]


def test_csv():
    columns = decode.decode_csv(['1;"a;b";x', "NA;;y"], [[7], [b"none"]], ";", na_value="NA", select_cols=[0, 1])
    assert [column.tolist() for column in columns] == [[1, 7], [b"a;b", b"none"]]
    with pytest.raises(ValueError, match="required"):
        decode.decode_csv(["1,"], [np.int32([]), np.float32([])])


def test_raw():
    assert decode.decode_raw([b"\1\0\2\0"], np.int16).tolist() == [[1, 2]]
    assert decode.decode_raw(b"\1", np.uint16, little_endian=False, fixed_length=2).tolist() == [256]


def test_examples():
    records = [example(age=[30], name=b"Ada", at=[2, 0], marks=[5, 6]), example(name=b"")]
    features = {
        "age": decode.FixedLenFeature((), np.int64, -1),
        "name": decode.VarLenFeature(bytes),
        "marks": decode.FixedLenSequenceFeature((), np.int64, allow_missing=True),
        "spread": decode.SparseFeature("at", "marks", np.int64, 3),
    }
    parsed = decode.parse_example(records, features)
    assert parsed["age"].tolist() == [30, -1]
    assert parsed["marks"].tolist() == [[5, 6], [0, 0]]
    assert lists(parsed["name"]) == [[[0, 0], [1, 0]], [b"Ada", b""], [2, 1]]
    assert lists(parsed["spread"]) == [[[0, 0], [0, 2]], [6, 5], [2, 3]]
    assert decode.parse_single_example(records[0], features)["age"] == 30
    with pytest.raises(ValueError, match="second"):
        decode.parse_example(records, {"age": decode.FixedLenFeature((), np.int64)}, ["first", "second"])


def test_sparse_round_trips():
    sparse = decode.SparseTensor([[0, 1], [2, 0]], np.float32([1.5, 2]), [3, 2])
    expected = [[[0, 1], [2, 0]], [1.5, 2], [3, 2]]
    assert lists(decode.deserialize_sparse(decode.serialize_sparse(sparse), np.float32)) == expected
    assert lists(decode.deserialize_many_sparse(decode.serialize_many_sparse(sparse), np.float32)) == expected


def test_tfrecord_files():
    vectors = CHECKOUT / "tests" / "conformance" / "vectors"
    records = decode.read_tfrecord(vectors / "examples.tfrecord").tolist()
    assert records
    assert decode.read_tfrecord(vectors / "examples.tfrecord.gz").tolist() == records
    with pytest.raises(ValueError, match="bad_data_crc"):
        decode.read_tfrecord(vectors / "bad_data_crc.tfrecord")


@pytest.mark.parametrize("values", [np.float32([1.5, 2]), np.array([b"a", b"b\0"], object)])
def test_variants_keep_the_triples_as_arrays(values):
    sparse = decode.SparseTensor([[0, 1], [2, 0]], values, [3, 2])
    expected = [[[0, 1], [2, 0]], values.tolist(), [3, 2]]
    one, many = decode.serialize_sparse(sparse, "variant"), decode.serialize_many_sparse(sparse, out_type="variant")
    assert (one.shape, many.shape) == ((3,), (3, 3))
    assert lists(one) == expected and lists(many[2]) == [[[0]], values[1:].tolist(), [2]]
    assert lists(decode.deserialize_sparse(one, values.dtype)) == expected
    assert lists(decode.deserialize_many_sparse(many, values.dtype)) == expected
    assert lists(decode.deserialize_many_sparse([many[2], many[0]], values.dtype))[0] == [[0, 0], [1, 1]]
    with pytest.raises(TypeError, match="not int32"):
        decode.deserialize_sparse(one, np.int32)
    with pytest.raises(ValueError, match="out_type"):
        decode.serialize_sparse(sparse, "text")
