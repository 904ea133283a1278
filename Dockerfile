# docker build -t upreel .
# docker build -t upreel:cuda --build-arg DEVICE=cuda .
FROM python:3.12-slim AS build
ARG DEVICE=cpu
WORKDIR /src
RUN python -m venv /opt/upreel
ENV PATH=/opt/upreel/bin:$PATH
COPY constraints.txt .
# PyPI's build brings CUDA's libraries, so the host needs only a driver.
RUN case "$DEVICE" in \
      cpu) index=https://download.pytorch.org/whl/cpu ;; \
      cuda) index=https://pypi.org/simple ;; \
      *) echo "DEVICE is cpu or cuda" >&2; exit 2 ;; \
    esac \
    && pip install --no-cache-dir --constraint constraints.txt --index-url "$index" torch
COPY . .
RUN pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.12-slim
# KubeRay's probes call wget.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 upreel
COPY --from=build /opt/upreel /opt/upreel
# KubeRay starts Ray from a login shell, which resets PATH.
RUN ln -s /opt/upreel/bin/upreel /opt/upreel/bin/ray /usr/local/bin/
ENV PATH=/opt/upreel/bin:$PATH \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility,video \
    RAY_USAGE_STATS_ENABLED=0 \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false
USER 1000
WORKDIR /home/upreel
CMD ["upreel", "--help"]
