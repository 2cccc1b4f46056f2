# A worker for Dataflow or Flink, on the CPU. From the repository's root:
#   docker build -f docker/Dockerfile -t REGISTRY/seaspot .
# Add `--build-arg EXTRAS=aws,gcp,train` for `dataset` and `tune`.
FROM python:3.14-slim-bookworm
COPY --from=apache/beam_python3.14_sdk:2.79.0 /opt/apache/beam /opt/apache/beam
ARG EXTRAS=aws,gcp
COPY . /src
RUN pip install --no-cache-dir --constraint /src/requirements.txt "/src[${EXTRAS}]" && rm -r /src
ENV RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1
ENTRYPOINT ["/opt/apache/beam/boot"]
