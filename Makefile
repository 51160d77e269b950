# docs/building.md describes the targets and variables.
BUILD ?= build
ARGS ?=
WERROR ?= OFF
SANITIZE ?= OFF
export LLAMA_SOURCE

CONFIGURE = cmake -S . -G Ninja --log-level=WARNING -DWERROR=$(WERROR)
BENCHMARKS = $(addprefix bench-,accuracy client fit rpc defaults method ceilings profile library history devices compare tune \
  serve)
.PHONY: all run test lint engine engine-tools $(BENCHMARKS) calibration clean

# Everything goes to standard error, so that `make -s run ARGS='... --json'` can be piped.
all:
	@scripts/install-packages.sh build $(if $(TESTS),test) >&2
	@prefix=$$(scripts/build-llama.sh) && charts=$$(scripts/chart-library.sh) && \
	  $(CONFIGURE) -B $(BUILD) -DLLAMA_PREFIX="$$prefix" -DCHARTS="$$charts" \
	    -DSANITIZE=$(SANITIZE) $(TESTS) >/dev/null
	@cmake --build $(BUILD) >&2

run: all
	@$(BUILD)/tokdyno $(ARGS)

test: TESTS = -DTESTS=ON
test: all engine-tools
	@scripts/promtool.sh >/dev/null
	@ctest --test-dir $(BUILD) --output-on-failure
	@python=$$(scripts/python-env.sh test) && \
	  TOKDYNO_BUILD=$(BUILD) "$$python" -m pytest $(PYTEST_ARGS)

lint: TESTS = -DTESTS=ON
lint: all
	@scripts/lint.sh $(BUILD)

engine:
	@scripts/install-packages.sh build >&2
	@scripts/build-worker.sh "$(BUILD)" "$(NAME)" "$(LLAMA_PREFIX)" "$(LLAMA_SRC)" $(CONFIGURE)

engine-tools: all
	@prefix=$$(scripts/build-llama.sh --tools) && mkdir -p $(BUILD)/engine/bin && \
	  for tool in "$$prefix"/bin/llama-* "$$prefix"/bin/ggml-rpc-server; do \
	    ln -sf "$$tool" $(BUILD)/engine/bin/; done

$(BENCHMARKS): bench-%: engine-tools
	@python=$$(scripts/python-env.sh test) && \
	  TOKDYNO_BUILD=$(BUILD) "$$python" -m bench.$* $(BENCH_ARGS)

calibration:
	@$(MAKE) bench-devices BENCH_ARGS=--write && $(MAKE)

clean:
	rm -rf $(BUILD)
