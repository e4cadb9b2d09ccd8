# Three images: `worker` (also the console and the one-off commands), `triton` and `train`.

FROM python:3.14.8-bookworm AS source
WORKDIR /src
COPY pyproject.toml README.md ./
COPY worker worker
COPY training training

# Built where there is a compiler, for the platforms on which a dependency has no wheel.
FROM source AS build
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir ".[avro,console]"

FROM source AS train
COPY scripts/install-gensim ./
RUN pip install --no-cache-dir ".[train]" && bash install-gensim && install -d -m 1777 /app /app/data
WORKDIR /app
# It runs as whoever owns triton_repo on the host, who has no name or home here.
ENV USER=ghirbal HOME=/app/data/.home
USER 1000:1000

FROM nvcr.io/nvidia/tritonserver:26.07-py3 AS triton
ARG DEVICE=cpu
# torch's default wheel brings gigabytes of CUDA libraries.
RUN [ "$DEVICE" = cuda ] || pip install --no-cache-dir --break-system-packages \
    --index-url https://download.pytorch.org/whl/cpu torch
COPY --from=source /src /src
# Triton's Python backend is built against numpy 1.
RUN pip install --no-cache-dir --break-system-packages "numpy<2" "/src[gpu,translate]"
COPY triton_repo /models
COPY deploy/triton_health.sh /src/
# A copy made on Windows may have CRLF line ends, which sh cannot run.
RUN sed -i 's/\r$//' /src/triton_health.sh
ENV USER=ghirbal HOME=/tmp
USER 10001:10001
CMD ["tritonserver", "--model-repository=/models"]

FROM python:3.14.8-slim-bookworm AS worker
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH GHIRBAL_METRICS_HOST=0.0.0.0 GHIRBAL_IMAGE_METRICS_PORT=9464
WORKDIR /app
USER 10001:10001
ENTRYPOINT ["ghirbal"]
CMD ["run"]
