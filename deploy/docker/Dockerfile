# From the repository's root: docker build --file deploy/docker/Dockerfile --tag topowatch .
FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY detectors detectors
COPY daemon daemon
RUN python -m venv --without-pip /opt/topowatch
RUN python -m pip --python /opt/topowatch install --no-cache-dir --constraint constraints.txt .
RUN cd /opt/topowatch/lib/python3*/site-packages && find networkx numba scipy -type d -name tests -prune -exec rm -r {} +

FROM python:3.11-slim
COPY --from=build /opt/topowatch /opt/topowatch
RUN install --directory --owner 10001 --group 10001 --mode 0700 /var/lib/topowatch /var/cache/topowatch
ENV PATH=/opt/topowatch/bin:$PATH
ENV STATE_DIRECTORY=/var/lib/topowatch
ENV NUMBA_CACHE_DIR=/var/cache/topowatch
USER 10001:10001
VOLUME ["/var/lib/topowatch", "/var/cache/topowatch"]
EXPOSE 9477
# The start period covers the first start, which compiles the detectors.
HEALTHCHECK --interval=30s --timeout=10s --start-period=10m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9477); c.request('GET', '/-/healthy'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["topowatch"]
CMD ["run", "/etc/topowatch/topowatch.yaml"]
