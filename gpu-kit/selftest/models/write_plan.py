"""Builds a TensorRT plan for this machine's GPU. Its arguments are the ONNX file and the plan to write."""

import sys
from pathlib import Path

import tensorrt as trt

logger = trt.Logger()
builder = trt.Builder(logger)
network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
parser = trt.OnnxParser(network, logger)
if not parser.parse_from_file(sys.argv[1]):
    sys.exit(str(parser.get_error(0)))

row = tuple(network.get_input(0).shape)[1:]
profile = builder.create_optimization_profile()
profile.set_shape("x", (1, *row), (2, *row), (4, *row))
config = builder.create_builder_config()
config.add_optimization_profile(profile)
Path(sys.argv[2]).write_bytes(bytes(builder.build_serialized_network(network, config)))
