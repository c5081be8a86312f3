# From the repository's root: docker build --file deploy/Dockerfile --tag cordbot .
FROM python:3.11-slim AS build
WORKDIR /src
COPY . .
# The lock file pins the versions.
# hadolint ignore=DL3013
RUN python -m venv /opt/cordbot \
    && /opt/cordbot/bin/pip install --no-cache-dir --constraint requirements.lock ".[openai,postgres]"

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data --shell /usr/sbin/nologin cord \
    && install -d -o cord -g cord -m 700 /data
COPY --from=build /opt/cordbot /opt/cordbot
ENV PATH=/opt/cordbot/bin:$PATH \
    CORD_DATABASE_URL=sqlite:////data/cord.db \
    CORD_HOST=0.0.0.0 \
    CORD_PORT=3000
# Mount the folder that holds cord.toml here.
WORKDIR /config
USER 10001:10001
VOLUME /data
EXPOSE 3000
HEALTHCHECK --interval=30s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['CORD_PORT'])); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["cordbot"]
CMD ["serve"]
