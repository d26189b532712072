# The serving image. Synthesis and `smserve image` put this file beside the server and what the models need, and for a
# GPU they change the defaults of BASE_IMAGE and FLAVOR.
ARG NODE_IMAGE=node:24-bookworm-slim
ARG BASE_IMAGE=${NODE_IMAGE}

FROM ${NODE_IMAGE} AS packages
ARG FLAVOR=cpu
WORKDIR /opt/smserve
COPY server/package.json server/package-lock.json ./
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
COPY apt-packages.txt /opt/smserve/
RUN if [ -s /opt/smserve/apt-packages.txt ]; then \
      apt-get update \
      && DEBIAN_FRONTEND=noninteractive xargs -a /opt/smserve/apt-packages.txt apt-get install -y --no-install-recommends \
      && rm -rf /var/lib/apt/lists/*; \
    fi
COPY --from=packages /usr/local/bin/node /usr/local/bin/node

# One step makes every environment, so that a package which several have is stored once, under hard links.
ENV UV_PYTHON_INSTALL_DIR=/opt/smserve/interpreters
COPY setup /opt/smserve/setup
RUN --mount=type=secret,id=python-index node /opt/smserve/setup/install-environments.js
# OpenCV's usual wheel links two desktop libraries, and often comes in as another package's dependency.
RUN if ls -d /opt/smserve/environments/*/lib/*/site-packages/opencv_*python-* >/dev/null 2>&1; then \
      apt-get update \
      && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends libgl1 libglib2.0-0 \
      && rm -rf /var/lib/apt/lists/*; \
    fi

COPY --from=packages /opt/smserve/node_modules /opt/smserve/node_modules
RUN if grep -q '"hasGpu": true' /opt/smserve/setup/image.json; then \
      sh /opt/smserve/setup/check-providers.sh /opt/smserve/node_modules; \
    fi
COPY server /opt/smserve/

LABEL com.amazonaws.sagemaker.capabilities.accept-bind-to-port=true \
      com.amazonaws.sagemaker.capabilities.multi-models=true
ENV LANG=C.UTF-8 \
    NODE_ENV=production \
    ORT_DISABLE_TELEMETRY=1 \
    SMSERVE_CACHE_DIR=/tmp/smserve \
    SMSERVE_HOST=0.0.0.0
EXPOSE 8080
ENTRYPOINT ["node", "/opt/smserve/smserve.js"]
CMD ["serve"]
