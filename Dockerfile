ARG BASE=python:3.11-slim

FROM ${BASE} AS build
# `learn` is for intents that learn, `local` for a model that runs inside the worker, and `azure`,
# `google` and `aws` for a provider's `auth`.
ARG EXTRAS=documents,otel,redact,redis,registry
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY config/worker.yaml config/
COPY intents intents
COPY worker worker
# Wheels only, since the base has no compiler. The environment needs no pip of its own.
RUN python -m venv --without-pip /opt/venv \
 && python -m pip --python /opt/venv/bin/python install --no-cache-dir --only-binary :all: \
      --constraint constraints.txt ".[${EXTRAS}]"

FROM ${BASE}
RUN useradd --uid 10001 --user-group --home-dir /app/data --no-create-home worker \
 && install --directory --owner worker --group worker /app/data
COPY --from=build /opt/venv /opt/venv
# Mount config/worker.yaml and intents/ under /app. Only /app/data and /tmp are written to.
WORKDIR /app
ENV PATH=/opt/venv/bin:${PATH} \
    HF_HOME=/app/data/.huggingface \
    INTENT_WORKER_HTTP__HOST=0.0.0.0
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 9464
ENTRYPOINT ["intent-worker"]
CMD ["serve"]
