"""A predictor written from docs/reference/model-format.md alone, which shares no code with the product."""

import json
import math
import struct
from bisect import bisect_right
from datetime import datetime, timezone
from fractions import Fraction

LARGEST = struct.unpack("f", b"\xff\xff\x7f\x7f")[0]
BELOW_LARGEST = struct.unpack("f", b"\xfe\xff\x7f\x7f")[0]


def float32(value):
    return struct.unpack("f", struct.pack("f", value))[0]


def checksum(data):
    """CRC-32C of the bytes above 32 that come before the member "checksum"."""
    crc = 0xFFFFFFFF
    for byte in data[: data.rindex(b'"checksum"')]:
        if byte > 32:
            crc ^= byte
            for _ in range(8):
                crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return f"{crc ^ 0xFFFFFFFF:08x}"


def seconds(text):
    time = datetime.fromisoformat(text)
    return (time if time.tzinfo else time.replace(tzinfo=timezone.utc)).timestamp()


def feature_value(text, feature):
    """None is missing."""
    if "categories" in feature:
        return feature["categories"].index(text) if text in feature["categories"] else None
    if text == "":
        return None
    if "cuts" in feature:
        cuts = [sum(map(Fraction, cut)) if isinstance(cut, list) else cut for cut in feature["cuts"]]
        exact = seconds(text) if feature["kind"] == "date" else int(text) if text.isdigit() else float(text)
        return bisect_right(cuts, exact) - bisect_right(cuts, 0)
    value = (seconds(text) if feature["kind"] == "date" else float(text)) - feature.get("offset", 0)
    return float32(min(max(value, -LARGEST), BELOW_LARGEST))


def leaf_values(nodes, values):
    node = nodes[0]
    while len(node) == 6:
        _, left, feature, test, missing_left, _ = node
        value = values[feature]
        if value is None:
            goes_left = missing_left
        else:
            goes_left = value in test if isinstance(test, list) else value < float32(test)
        node = nodes[left + (not goes_left)]
    return node[1]


def link(head, margins):
    if head in ("binary", "proportion"):
        return [1 / (1 + math.exp(-margin)) for margin in margins]
    if head in ("poisson", "gamma", "tweedie"):
        return [math.exp(margin) for margin in margins]
    if head == "multiclass":
        powers = [math.exp(margin - max(margins)) for margin in margins]
        return [power / sum(powers) for power in powers]
    return sorted(margins) if head == "quantile" else margins


class Model:
    """Rows are dictionaries of texts, by column name."""

    def __init__(self, text):
        self.json = json.loads(text)
        self.schema = self.json["schema"]
        heads = self.json["settings"]["head"].split(",")
        self.parts = []  # Each label's head and number of outputs.
        for entry in heads * len(self.schema["labels"]) if len(heads) == 1 else heads:
            head, _, count = entry.partition(":")
            if head == "quantile" and "quantiles" in self.json["settings"]:
                count = len(self.json["settings"]["quantiles"].split(","))
            self.parts.append((head, int(count or (len(self.schema["classes"]) if head == "multiclass" else 1))))

    def values(self, row):
        special = {feature["index"]: feature for feature in self.schema["features"]}
        names = self.schema["names"] or [f"f{i}" for i in range(self.schema["n_features"])]
        return [feature_value(row[name], special.get(i, {"kind": "number"})) for i, name in enumerate(names)]

    def margins(self, row):
        values = self.values(row)
        offset = float(row[self.schema["offset"]]) if "offset" in self.schema else 0
        labels = [label for label, (_, n) in enumerate(self.parts) for _ in range(n)]  # By output.
        starts = [self.json["label_offsets"][label] for label in labels]
        in_float64 = ["float64_sums" in self.json and self.json["float64_sums"][label] for label in labels]
        sums = [
            start + float32(base) + offset if wide else float32(float32(base) + float32(offset))
            for base, start, wide in zip(self.json["base_scores"], starts, in_float64, strict=True)
        ]
        for tree in self.json["trees"]:
            for k, value in enumerate(leaf_values(tree["nodes"], values), tree["output"]):
                sums[k] = sums[k] + float32(value) if in_float64[k] else float32(sums[k] + float32(value))
        return [total if wide else total + start for total, start, wide in zip(sums, starts, in_float64, strict=True)]

    def predict(self, row):
        margins, predictions = self.margins(row), []
        for head, count in self.parts:
            predictions += link(head, margins[len(predictions) : len(predictions) + count])
        return predictions
