# Build from the root of the checkout: docker build -f examples/compose/Dockerfile .
FROM python:3.12-slim

COPY pyproject.toml README.md LICENSE /src/
COPY memobs /src/memobs
RUN pip install --no-cache-dir "/src[postgres,clickhouse]" \
    && useradd --uid 1000 memobs \
    && install -d -o memobs /data

USER memobs
WORKDIR /data
EXPOSE 9477
ENTRYPOINT ["memobs"]
CMD ["serve", "--host", "0.0.0.0"]
