#!/bin/sh
# Fails the build of a CUDA image in which ONNX Runtime could not use the GPU, which would otherwise show only on the
# endpoint. Its argument is the node_modules folder.
set -eu
package="$1/onnxruntime-node"
[ -d "$package" ] || exit 0

provider=$(find "$package" -name libonnxruntime_providers_cuda.so | head -n 1)
if [ -z "$provider" ]; then
  echo "ONNX Runtime's install script left no CUDA provider in $package." >&2
  exit 1
fi
# The host supplies the driver's own library when the container starts.
missing=$(LD_LIBRARY_PATH="$(dirname "$provider"):${LD_LIBRARY_PATH:-}" ldd "$provider" |
  awk '/not found/ && $1 !~ /^libcuda\.so/ { printf " %s", $1 }')
if [ -n "$missing" ]; then
  echo "ONNX Runtime's CUDA provider needs$missing, which the base image lacks; choose a cudaVersion that has them." >&2
  exit 1
fi
