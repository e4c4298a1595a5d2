PYTHON ?= python3
BIN := .venv/bin

.PHONY: telegraf bench bench-paths bench-subgraph demo test lint broker generate check-installs check-otel faults memory

demo: .venv/.installed
	$(BIN)/topowatch demo

# Many tests wait on servers, so three workers suit two cores.
test: .venv/.installed
	$(BIN)/pytest --numprocesses 3 --dist loadfile

broker: .venv/.installed
	@PYTHONPATH=tests $(BIN)/python -m support.broker

# For the tests, with only the plugins that the manual uses. Needs Go, and about four minutes.
telegraf: $(BIN)/telegraf
$(BIN)/telegraf:
	GOBIN=$(abspath $(BIN)) CGO_ENABLED=0 go install -tags custom,inputs.snmp,outputs.kafka,serializers.json,serializers.influx \
		github.com/influxdata/telegraf/cmd/telegraf@v1.37.2

check-installs: .venv/.installed
	$(BIN)/pytest tests/install/check_installs.py

check-otel: .venv/.installed $(BIN)/otelcol
	$(BIN)/pytest tests/deploy/check_otel.py

# Needs Go, and about four minutes.
CONTRIB := github.com/open-telemetry/opentelemetry-collector-contrib
$(BIN)/otelcol: tests/support/otelcol.go
	cd "$$(mktemp -d)" && cp "$(abspath $<)" . && go mod init otelcol && \
	go get $(CONTRIB)/receiver/hostmetricsreceiver@v0.160.0 $(CONTRIB)/processor/resourcedetectionprocessor@v0.160.0 \
		$(CONTRIB)/exporter/kafkaexporter@v0.162.0 go.opentelemetry.io/collector/otelcol@v0.162.0 \
		go.opentelemetry.io/collector/service@v0.162.0 && \
	go build -mod=mod -o "$(abspath $@)"

generate: .venv/.installed
	$(BIN)/python scripts/generate.py

faults memory: .venv/.installed
	PYTHONPATH=tests $(BIN)/python benchmarks/$@.py

bench: .venv/.installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	OPENBLAS_NUM_THREADS=1 PYTHONPATH=tests $(BIN)/python -m benchmarks.speed $(ONLY)

bench-paths: .venv/.installed
	$(BIN)/pip install --quiet --constraint constraints.txt matplotlib
	for name in search plan torus; do PYTHONPATH=tests $(BIN)/python benchmarks/paths/$$name.py || exit; done

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

bench-subgraph: .venv/.installed
	$(BIN)/pip install --quiet --constraint constraints.txt matplotlib
	for name in roc sensors streams; do OPENBLAS_NUM_THREADS=1 PYTHONPATH=tests $(BIN)/python benchmarks/subgraph/$$name.py || exit; done
