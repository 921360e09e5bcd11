# `make demo` and `make test-unit` need only Go. `make test` sets up its servers under .tools/; see CONTRIBUTING.md.

TOOLS := $(CURDIR)/.tools/bin
GO_TEST_FLAGS ?=

.PHONY: demo
demo: ## Roll back a bad canary and promote a good one, on this machine
	go run ./cmd/gavel-demo

.PHONY: practice
practice: servers ## Run the tutorial's practice cluster on this machine, until Ctrl-C
	PATH="$(TOOLS):$$PATH" KUBEBUILDER_ASSETS="$(TOOLS)" GAVEL_TEST_PROMETHEUS="$(TOOLS)/prometheus" \
		go test -C cmd/internal/e2e -run '^TestTutorial$$' -timeout 0 -args -practice "$(CURDIR)/.tools/practice.env"

.PHONY: build
build: ## Build gavel and gavel-demo into bin/
	go build -o bin/ ./cmd/...

.PHONY: release
release: ## Build the programs, the image and the chart into dist/
	tools/release

.PHONY: test
test: servers ## Run all tests, against real servers
	PATH="$(TOOLS):$$PATH" KUBEBUILDER_ASSETS="$(TOOLS)" GAVEL_TEST_PROMETHEUS="$(TOOLS)/prometheus" \
		go test -timeout 30m $(GO_TEST_FLAGS) ./...
	go test -C tools/image $(GO_TEST_FLAGS) .

# The packages whose tests start no server and are quick. Those of the chart and the wiring run Helm,
# and the calibration and the forecasts simulate for a minute.
UNIT = $(shell go list -f '{{.ImportPath}} {{.TestImports}} {{.XTestImports}}' ./... | \
	grep -vE 'testserver/(kube|cluster|prometheus|browser)test|^[^ ]*/(deploy|wire|calibration|forecast) ' | cut -d' ' -f1)

.PHONY: test-unit
test-unit: ## Run the quick tests that need no server
	@go test -short $(GO_TEST_FLAGS) $(UNIT)

.PHONY: servers
servers: $(TOOLS)/prometheus ## Put the programs that the tests run in .tools/bin
	tools/install-servers "$(TOOLS)"

$(TOOLS)/prometheus: tools/prometheus/go.mod
	go build -C tools/prometheus -tags remove_all_sd -o "$@" github.com/prometheus/prometheus/cmd/prometheus

$(TOOLS)/controller-gen: tools/codegen/go.mod
	go build -C tools/codegen -o "$@" sigs.k8s.io/controller-tools/cmd/controller-gen

.PHONY: generate
generate: $(TOOLS)/controller-gen manifests ## Regenerate the CRDs, the deep-copy code and the manifests
	"$<" object crd:allowDangerousTypes=true paths=./experiments/api/... output:crd:dir=deploy/crds

.PHONY: manifests
manifests: ## Render deploy/manifests/gavel.yaml from the chart
	PATH="$$PATH:$(TOOLS)" go test ./deploy -run TestManifestsFollowTheChart -update

.PHONY: calibrate
calibrate: ## Check the judge's promises on 2,000 simulated rollouts a case, beside two simpler rules
	go test ./experiments/calibration -v -timeout 60m -skip GrowsNoBolder -args -rollouts 2000

.PHONY: bench
bench: ## Run the benchmarks, which report ratios within one run
	go test -p 1 -run '^$$' -bench . ./stats/... ./judge/... ./internal/replay/... ./internal/files/samples/... ./providers/...

.PHONY: bench-scale
bench-scale: servers ## Run 100 and 1,000 experiments at once, and then a fleet; takes about 35 minutes
	KUBEBUILDER_ASSETS="$(TOOLS)" GAVEL_TEST_PROMETHEUS="$(TOOLS)/prometheus" \
		go test ./cmd/internal/scale -run '^$$' -bench 'Scale|Fleet' -benchtime 1x -timeout 90m

.PHONY: bench-release
bench-release: servers ## Time the way from a new pod template to its first traffic; takes about 4 minutes
	PATH="$(TOOLS):$$PATH" KUBEBUILDER_ASSETS="$(TOOLS)" GAVEL_TEST_PROMETHEUS="$(TOOLS)/prometheus" \
		go test ./cmd/internal/scale -run '^$$' -bench FirstShift -benchtime 10x -timeout 30m
