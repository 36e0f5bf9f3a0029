# chdb is the ClickHouse engine as a library. It is large, so it gets an environment of its own.
if [ ! -f .venv-clickhouse/ready ]; then
    python3 -m venv .venv-clickhouse
    .venv-clickhouse/bin/python -m pip install --quiet chdb==4.6.0 chdb-core==26.11.1
    touch .venv-clickhouse/ready
fi
