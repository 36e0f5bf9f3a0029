# The BigQuery emulator. It needs an older DuckDB, so it gets an environment of its own.
if [ ! -f .venv-bigquery/ready ]; then
    python3 -m venv .venv-bigquery
    # OpenTelemetry's packages pin each other but are released apart, and pip finds no matching set by itself.
    .venv-bigquery/bin/python -m pip install --quiet "bqemulator==1.4.*" duckdb==1.5.5 duckdb-extension-spatial==1.5.5 numpy \
        opentelemetry-{api,sdk,exporter-otlp}==1.44.0 opentelemetry-instrumentation-{fastapi,grpc}==0.65b0
    touch .venv-bigquery/ready
fi
