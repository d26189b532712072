# The serving image. Synthesis stages this file with the built server and sets the arguments.
ARG NODE_IMAGE=node:24-bookworm-slim
ARG BASE_IMAGE=${NODE_IMAGE}

FROM ${NODE_IMAGE} AS packages
ARG FLAVOR=cpu
WORKDIR /opt/smserve
COPY package.json package-lock.json ./
# package.json lists only what the endpoint's models need, and the lockfile decides the versions.
RUN npm install --ignore-scripts --no-audit --no-fund && mkdir -p node_modules
# ONNX Runtime's install script downloads its CUDA provider. "cuda12" is its only name for that, whatever the CUDA.
RUN if [ "$FLAVOR" = cuda ] && [ -d node_modules/onnxruntime-node ]; then \
      ONNXRUNTIME_NODE_INSTALL=cuda12 node node_modules/onnxruntime-node/script/install.js; \
    fi
# These two packages ship a binary for every platform.
RUN rm -rf node_modules/onnxruntime-node/bin/*/darwin node_modules/onnxruntime-node/bin/*/win32 \
      node_modules/onnxruntime-node/bin/*/linux/arm64 \
    && find node_modules -path '*/tokenizers/tokenizers.*.node' ! -name '*linux-x64-gnu*' -delete

FROM ${BASE_IMAGE}
ARG WITH_PYTHON=false
RUN if [ "$WITH_PYTHON" = true ]; then \
      apt-get update \
      && apt-get install -y --no-install-recommends ca-certificates python3 python3-venv \
      && rm -rf /var/lib/apt/lists/* \
      && python3 -m venv /opt/python \
      && /opt/python/bin/pip install --no-cache-dir numpy==2.4.6; \
    fi
COPY --from=packages /usr/local/bin/node /usr/local/bin/node
COPY --from=packages /opt/smserve/node_modules /opt/smserve/node_modules
# A provider built for another CUDA would otherwise fail only on the endpoint. The host supplies libcuda itself.
RUN for library in $(find /opt/smserve/node_modules -name libonnxruntime_providers_cuda.so); do \
      if ldd "$library" | grep 'not found' | grep -v -e 'libcuda\.so' -e libonnxruntime; then \
        echo "The base image lacks the libraries above, which ONNX Runtime's CUDA provider needs." >&2; exit 1; \
      fi; \
    done
COPY . /opt/smserve/

LABEL com.amazonaws.sagemaker.capabilities.accept-bind-to-port=true \
      com.amazonaws.sagemaker.capabilities.multi-models=true
ENV PATH=/opt/python/bin:$PATH \
    NODE_ENV=production \
    ORT_DISABLE_TELEMETRY=1 \
    SMSERVE_CACHE_DIR=/tmp/smserve \
    SMSERVE_HOST=0.0.0.0
EXPOSE 8080
ENTRYPOINT ["node", "/opt/smserve/smserve.js"]
CMD ["serve"]
