# Every target installs what it needs on Debian and Ubuntu, and names the packages elsewhere.

.PHONY: run test lint simulate chaos bisections bench

# The built-in suite on every device here. A driver's failures are results, not an error of make's.
run:
	scripts/install-packages run
	cargo build --profile quick --locked
	target/quick/farm run $(ARGS) || { status=$$?; [ $$status -le 2 ] || exit $$status; \
		echo "farm works. A few failures are usual: they are faults that it has found in the drivers."; \
		echo "docs/builtin.md lists those that are known."; }

test:
	scripts/install-packages test
	cargo build --workspace --all-targets --locked
	cargo test --workspace --locked -- --test-threads 4
	FARM_TEST_POSTGRES=1 cargo test --workspace --locked --test end_to_end -- --test-threads 4 \
		changes:: gates::against:: gates::budgets:: gates::labels:: several_machines:: sweeps:: metrics:: web::data:: builds::keeping:: \
		draining::a_retired power_cycles::a_silent --skip another_history
	deploy/check

# With CROSS=scripts/for-aarch64, it checks the source as that architecture sees it.
lint:
	scripts/install-packages lint
	cargo fmt --all --check
	$(CROSS) cargo clippy --workspace --all-targets --locked -- -D warnings
	cp Cargo.lock fuzz/
	cp fuzz/Cargo.toml.in fuzz/Cargo.toml
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	$(CROSS) cargo clippy --manifest-path fuzz/Cargo.toml --target-dir $(or $(CARGO_TARGET_DIR),target) -- -D warnings
	shellcheck .ci/run scripts/* fuzz/run
	scripts/lint-javascript
	scripts/lint-python

# The long forms of three of the tests.
simulate:
	FARM_SEEDS=100000 cargo test --release --locked -p farm-coordinator --lib simulation

chaos:
	scripts/install-packages test
	cargo build --workspace --all-targets --locked
	FARM_CHAOS_TESTS=10000 FARM_CHAOS_FAULTS=100 cargo test --workspace --locked --test end_to_end chaos

bisections:
	scripts/install-packages test
	cargo build --workspace --all-targets --locked
	FARM_BISECTIONS=20 cargo test --workspace --locked --test end_to_end planted -- --nocapture

# The peers and the CTS are your own installations; a row that lacks one says so. For example:
#   make bench ROWS=cts RUNS=3 CTS=~/cts GPU_DRIVER=libnvidia-opencl.so.1 DEQP_RUNNER=~/bin/deqp-runner
# ARGS=--help shows the rows and the other options.
FARM ?= target/release/farm
RUN_CONFORMANCE ?= $(if $(CTS),$(wildcard $(CTS)/test_conformance/run_conformance.py))
option = $(if $($(2)),--$(1) $($(2)))

bench:
	scripts/install-packages run
	cargo build --release --locked --workspace --bin farm --example cts-stand-in --example farm-bench
	cargo build --release --locked -p fault-layer
	target/release/examples/farm-bench $(strip $(ROWS) $(call option,runs,RUNS) \
		--fault-layer target/release/libfault_layer.so \
		$(call option,farm,FARM) $(call option,stand-in,STAND_IN) \
		$(call option,cts,CTS) $(call option,list,LIST) $(call option,gpu-driver,GPU_DRIVER) \
		$(call option,run-conformance,RUN_CONFORMANCE) $(call option,deqp-runner,DEQP_RUNNER) \
		$(call option,piglit,PIGLIT) $(call option,cpu-driver,CPU_DRIVER) \
		$(call option,piglit-runner,PIGLIT_RUNNER) $(call option,pytest,PYTEST) $(ARGS))
