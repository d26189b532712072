"""Writes the convolution as a SavedModel. Its arguments are the weights, as torch has them, and the folder to write."""

from __future__ import annotations

import sys

import numpy as np
import tensorflow as tf

module = tf.Module()
module.weights = tf.Variable(np.load(sys.argv[1]).transpose(2, 3, 1, 0))


def convolve(x: tf.Tensor) -> dict[str, tf.Tensor]:
    channels_last = tf.nn.conv2d(tf.transpose(x, [0, 2, 3, 1]), module.weights, 1, "SAME")
    return {"y": tf.transpose(channels_last, [0, 3, 1, 2])}


signature = tf.function(convolve).get_concrete_function(tf.TensorSpec([None, 3, 16, 16], name="x"))
tf.saved_model.save(module, sys.argv[2], signatures=signature)
