"""Writes the small TensorFlow models and DALI pipelines that the tests serve."""

import sys
from pathlib import Path

import tensorflow as tf

folder = Path(sys.argv[1])
v1 = tf.compat.v1


def save(name, **signatures):
    module = tf.Module()
    module.factor = tf.Variable(3.0 if name == "triple" else 2.0)
    functions = {
        key: tf.function(lambda *inputs, body=body: body(module, *inputs)).get_concrete_function(*specs)
        for key, (body, *specs) in signatures.items()
    }
    tf.saved_model.save(module, str(folder / name), signatures=functions)


X = tf.TensorSpec([None, None], name="x")
for name in ("double", "triple"):
    save(name, serving_default=(lambda m, x: {"y": x * m.factor}, X), negate=(lambda m, x: {"y": -x}, X))
save(
    "mixed",
    serving_default=(
        lambda m, count, text: {"next": count + 1, "upper": tf.strings.upper(text), "raw_bytes": text},
        tf.TensorSpec([None], tf.int64, "count"),
        tf.TensorSpec([None], tf.string, "text"),
    ),
    total=(lambda m, x: {"sum": tf.reduce_sum(x), "same": x}, X),
    small=(lambda m, x: {"y": x}, tf.TensorSpec([None], tf.uint8, "x")),
)
save("words", serving_default=(lambda m, x: {"y": tf.strings.upper(x)}, tf.TensorSpec(None, tf.string, "x")))
# Each row of `rows` holds the size of the batch that it ran in. An index beyond 2 fails the run.
save(
    "lookup",
    serving_default=(
        lambda m, x: {"y": tf.gather([10.0, 20.0, 30.0], x), "rows": tf.fill(tf.shape(x), tf.shape(x)[0])},
        tf.TensorSpec([None, 1], tf.int32, "x"),
    ),
)

# As TensorFlow 1 saved them: a vocabulary that an init op reads from an asset, and signatures for tf.Example.
(folder / "vocabulary.txt").write_text("red\ngreen\nblue\n")
with tf.Graph().as_default(), v1.Session() as session:
    asset = tf.constant(str(folder / "vocabulary.txt"))
    reader = tf.lookup.TextFileInitializer(asset, tf.string, -2, tf.int64, -1)
    table = v1.lookup.StaticHashTable(reader, -1)
    records = v1.placeholder(tf.string, [None])
    features = tf.io.parse_example(
        records, {"size": tf.io.FixedLenFeature([], tf.float32), "colour": tf.io.FixedLenFeature([], tf.string)}
    )
    value = features["size"] + tf.cast(table.lookup(features["colour"]), tf.float32)
    classes = tf.tile([["small", "large"]], [tf.shape(value)[0], 1])
    builder = v1.saved_model.Builder(str(folder / "legacy"))
    builder.add_meta_graph_and_variables(
        session,
        ["serve"],
        {
            "serving_default": v1.saved_model.regression_signature_def(records, value),
            "kinds": v1.saved_model.classification_signature_def(records, classes, tf.stack([-value, value], 1)),
        },
        assets_collection=v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS),
        main_op=v1.tables_initializer(),
    )
    builder.save()
(folder / "vocabulary.txt").unlink()

# It declares one row, as many a frozen graph does.
with tf.Graph().as_default() as graph:
    tf.multiply(v1.placeholder(tf.float32, [1, 2], "x"), 2.0, name="scope/y")
(folder / "double.graphdef").write_bytes(graph.as_graph_def().SerializeToString())

if sys.platform == "linux":
    from nvidia.dali import fn, pipeline_def

    @pipeline_def(batch_size=1, num_threads=1, device_id=None)
    def shrink():
        images = fn.decoders.image(fn.external_source(name="file"), device="cpu")
        return fn.resize(images, size=[4, 4]), images.shape()

    serialized = shrink().serialize()
    (folder / "shrink.dali").write_bytes(serialized)
    # Field 8 is the device. The last value counts, so this is the pipeline as a machine with a GPU saves it.
    (folder / "shrink_from_gpu.dali").write_bytes(serialized + b"\x40\x00")
