export CGO_ENABLED := 0

GOLANGCI_LINT := v2.15.0
TOOLS := $(CURDIR)/.tools
PYTHON_TOOLS := $(TOOLS)/python/bin

.PHONY: run build dist test test-race fuzz test-kube test-terraform test-runtimes lint bench bench-scale chaos generate js-libraries lock fixture screenshots e2e-setup

run: ## Serve http://localhost:8080, installing what is missing
	@scripts/prerequisites run
	@$(MAKE) --no-print-directory build
	@exec bin/stoker serve

build: ## Write bin/stoker
	go build -o bin/stoker ./cmd/stoker

PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
dist: ## Write a release archive for each platform to dist/
	@rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		name=stoker-$$(git describe --tags --always --dirty)-$$platform; \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} go build -trimpath -buildvcs=true -ldflags=-s -o dist/$$name/stoker ./cmd/stoker; \
		cp -R LICENSE README.md CHANGELOG.md docs deploy/stoker.service dist/$$name; \
		tar -C dist -czf dist/$$name.tar.gz $$name; rm -r dist/$$name; \
	done
	cd dist && shasum -a 256 *.tar.gz >SHA256SUMS

test: e2e-setup ## Run every test. Real Spark comes last, with the cores to itself
	go test $$(go list ./... | grep -v /e2e)
	go test -timeout 30m ./e2e

test-race: ## Run the tests that need no Spark under the race detector, which needs a C compiler
	CGO_ENABLED=1 go test -race -timeout 60m $$(go list ./... | grep -v /e2e)

SEED ?= 1
FUZZ_TIME := 3000x
fuzz: ## Fuzz each parser by SEED for FUZZ_TIME: so many inputs, or a time such as 10m
	@set -e; grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z]*' cmd handlers internal provisioner web | while IFS=': ' read -r file _ name; do \
		echo $$name; GODEBUG=fuzzseed=$(SEED) go test ./$${file%/*} -run '^$$' -parallel 1 -fuzz "^$$name$$" -fuzztime $(FUZZ_TIME) -fuzzminimizetime 5s; \
	done

test-kube: e2e-setup ## Try the chart and real Spark in pods, in a new namespace of KUBECONFIG's cluster
	go test ./e2e -tags kube -run Kubernetes -count 1 -timeout 20m -v

test-terraform: e2e-setup ## Apply, change, import and destroy with tofu. PROVIDER is the Databricks provider's binary
	STOKER_TEST_PROVIDER=$(abspath $(PROVIDER)) go test ./e2e -tags terraform -run TestTerraform -count 1 -timeout 20m -v

test-runtimes: e2e-setup ## Try Spark 4.0 and the ML runtime, which take 10 GB
	bin/stoker runtime install 17.3.x-photon-scala2.13
	bin/stoker runtime install auto:latest-lts-ml
	go test ./e2e -tags runtimes -run 'TestOlderKey|TestMLRuntime' -count 1 -timeout 30m -v

bench: e2e-setup ## Time Stoker against stock Spark, and then at scale
	go test -p 1 -tags scale ./e2e ./provisioner/cost ./handlers -run '^$$' -bench . -benchtime 1x -timeout 90m -v

bench-scale: ## Time every page, call and command at 100, 1,000 and 10,000 simulated clusters
	go test -tags scale ./handlers -run '^$$' -bench Scale -benchtime 1x -timeout 30m -v

fixture: ## Keep a data directory of the present format, which later releases must open
	go test ./provisioner/backup -run TestEveryKeptFormatOpens -count 1 -write-fixture

chaos: e2e-setup ## Kill, freeze and starve the real thing, then the simulator. SEED picks the order
	go test -p 1 ./e2e ./provisioner/reconcile -tags chaos -exec $(CURDIR)/scripts/with-small-disk -run Chaos -count 1 -timeout 60m -v -seed $(SEED)

screenshots: e2e-setup ## Remake the README's pictures
	go test ./e2e -tags screenshots -run TestScreenshots -count 1

lint: $(TOOLS)/$(GOLANGCI_LINT)/golangci-lint $(PYTHON_TOOLS)/ruff node_modules
	$(TOOLS)/$(GOLANGCI_LINT)/golangci-lint run
	GOOS=darwin go vet ./cmd/...
	go mod tidy -diff
	go tool templ fmt -fail web
	go tool templ generate -check
	@$(MAKE) --no-print-directory js-libraries LIB=$(TOOLS)/lib && diff -r $(TOOLS)/lib static/lib
	$(PYTHON_TOOLS)/ruff check .
	$(PYTHON_TOOLS)/ruff format --check .
	$(PYTHON_TOOLS)/mypy

generate: ## Turn .templ files into Go
	go tool templ fmt web
	go tool templ generate

LIB := static/lib
js-libraries: node_modules ## Copy the libraries that package.json pins into the binary's files
	@rm -rf $(LIB) && mkdir -p $(LIB)/htmx $(LIB)/idiomorph $(LIB)/uplot
	@cd node_modules/htmx.org && cp LICENSE dist/htmx.min.js $(abspath $(LIB))/htmx
	@cd node_modules/idiomorph && cp LICENSE dist/idiomorph.min.js $(abspath $(LIB))/idiomorph
	@cd node_modules/uplot && cp LICENSE dist/uPlot.iife.min.js dist/uPlot.min.css $(abspath $(LIB))/uplot

# The layer below has pyspark, and XGBoost's NCCL would overwrite PyTorch's.
NOT_IN_ML := --no-emit-package pyspark --no-emit-package nvidia-nccl-cu12
lock: $(PYTHON_TOOLS)/ruff ## Pin each runtime's packages anew
	for wanted in provisioner/runtimes/requirements/*.in; do \
		$(PYTHON_TOOLS)/uv pip compile --quiet --universal --python-version 3.10 --generate-hashes \
			--no-header --no-annotate $$([ $${wanted##*/} != ml.in ] || echo $(NOT_IN_ML)) \
			$$wanted --output-file $${wanted%.in}.txt; \
	done

e2e-setup:
	@scripts/prerequisites test
	@$(MAKE) --no-print-directory build node_modules $(PYTHON_TOOLS)/ruff
	bin/stoker runtime install 18.0.x-photon-scala2.13

node_modules: package-lock.json
	npm ci --no-audit --no-fund
	@touch $@

$(PYTHON_TOOLS)/ruff: requirements-dev.txt
	python3 -m venv $(TOOLS)/python
	$(PYTHON_TOOLS)/pip install --quiet --requirement $<
	@touch $@

$(TOOLS)/$(GOLANGCI_LINT)/golangci-lint:
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT)
