# check=skip=UndefinedVar

# The serving image. Synthesis and `smserve image` put this file beside the server and what the models need, and set the
# defaults of these three arguments.
ARG NODE_IMAGE=node:24-bookworm-slim
ARG BASE_IMAGE=${NODE_IMAGE}
ARG GPUS=void

FROM ${NODE_IMAGE} AS packages
WORKDIR /opt/smserve
COPY server/package.json server/package-lock.json ./
# package.json lists only what the endpoint's models need, and the lockfile decides the versions.
RUN npm install --ignore-scripts --no-audit --no-fund && mkdir -p node_modules
# These two packages ship a binary for every platform.
RUN rm -rf node_modules/onnxruntime-node/bin/*/darwin node_modules/onnxruntime-node/bin/*/win32 \
      node_modules/onnxruntime-node/bin/*/linux/arm64 \
    && find node_modules -path '*/tokenizers/tokenizers.*.node' ! -name '*linux-x64-gnu*' -delete

# A serverless endpoint runs as another user, and the context's modes follow its maker's umask. COPY --chmod would also
# make every file executable, which changes the hashes by which the server finds an environment.
FROM ${NODE_IMAGE} AS setup
COPY setup /setup
RUN chmod -R a+rX /setup
FROM ${NODE_IMAGE} AS server
COPY server /server
RUN chmod -R a+rX /server

FROM ${BASE_IMAGE}
# NVIDIA's container runtime mounts the driver only into an image that asks for `all`. Some hosts put it in /usr/local/nvidia.
ARG GPUS
ENV NVIDIA_VISIBLE_DEVICES=${GPUS} \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    PATH=${PATH}:/usr/local/nvidia/bin \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
COPY apt-packages.txt /opt/smserve/
RUN if [ -s /opt/smserve/apt-packages.txt ]; then \
      apt-get update \
      && DEBIAN_FRONTEND=noninteractive xargs -a /opt/smserve/apt-packages.txt apt-get install -y --no-install-recommends \
      && rm -rf /var/lib/apt/lists/*; \
    fi
COPY --from=packages /usr/local/bin/node /usr/local/bin/node

# One step installs every wheel, so that a file which several environments have is stored once, under hard links.
ENV UV_PYTHON_INSTALL_DIR=/opt/smserve/interpreters
COPY --from=setup /setup /opt/smserve/setup
RUN --mount=type=secret,id=python-index node /opt/smserve/setup/install-environments.js
# OpenCV's usual wheel links two desktop libraries, and often comes in as another package's dependency.
RUN if ls -d /opt/smserve/environments/*/lib/*/site-packages/opencv_*python-* >/dev/null 2>&1; then \
      apt-get update \
      && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends libgl1 libglib2.0-0 \
      && rm -rf /var/lib/apt/lists/*; \
    fi

LABEL com.amazonaws.sagemaker.capabilities.accept-bind-to-port=true \
      com.amazonaws.sagemaker.capabilities.multi-models=true
ENV LANG=C.UTF-8 \
    NODE_ENV=production \
    ORT_DISABLE_TELEMETRY=1 \
    SMSERVE_CACHE_DIR=/tmp/smserve \
    SMSERVE_HOST=0.0.0.0

COPY --from=packages /opt/smserve/node_modules /opt/smserve/node_modules
# ONNX Runtime looks for its providers beside itself.
RUN if [ -d /opt/smserve/cuda ]; then \
      ln -s /opt/smserve/cuda/libonnxruntime_providers_*.so /opt/smserve/node_modules/onnxruntime-node/bin/*/linux/x64/; \
    fi
COPY --from=server /server /opt/smserve/
# npm passes over a platform's binary that it cannot download, and succeeds.
RUN cd /opt/smserve && node -e "Object.keys(require('./package.json').dependencies).forEach((name) => require(name))"

EXPOSE 8080
ENTRYPOINT ["node", "/opt/smserve/smserve.js"]
CMD ["serve"]
