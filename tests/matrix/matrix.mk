# make test-matrix    every PyTorch release in releases.txt, then the other modes and frameworks
# MATRIX='2.5 2.1' picks releases, `serving` vLLM and the like, `long` the longest tests and those on other builds, and `modes` the rest.
# PYTEST passes flags on.

RELEASES := $(shell sed '/^\#/d' tests/matrix/releases.txt)
KEPT_RELEASES := $(wordlist 1,2,$(RELEASES))
MATRIX ?= $(basename $(RELEASES)) modes serving long

matrix_releases = $(filter $(MATRIX) $(addsuffix .%,$(MATRIX)),$(RELEASES))
matrix_unknown = $(filter-out $(RELEASES) $(basename $(RELEASES)) modes serving long,$(MATRIX))
matrix_pytest = BUILD=$(BUILD) $$(scripts/test-env tools)/bin/pytest -q $(PYTEST)

# An environment takes up to 5 GB, so each goes before the next comes.
.PHONY: test-matrix
test-matrix: all
	$(if $(matrix_unknown),$(error MATRIX: no row $(matrix_unknown). There are: $(basename $(RELEASES)) modes serving long))
	@scripts/install-packages test
	@failed=; \
	for release in $(matrix_releases); do \
		echo "PyTorch $$release"; \
		scripts/test-env torch-$$release >/dev/null && \
			TORCH_RELEASES=$$release $(matrix_pytest) tests/matrix/test_versions.py || failed="$$failed $$release"; \
		case " $(KEPT_RELEASES) " in *" $$release "*) ;; *) scripts/test-env --remove torch-$$release ;; esac; \
	done; \
	$(if $(filter modes,$(MATRIX)),$(matrix_pytest) tests/matrix --ignore tests/matrix/test_versions.py || failed="$$failed modes";) \
	$(if $(filter long,$(MATRIX)),$(matrix_pytest) -m long || failed="$$failed long";) \
	$(if $(filter serving,$(MATRIX)),$(matrix_pytest) tests/matrix/serving_checks.py || failed="$$failed serving";) \
	[ -z "$$failed" ] || { echo "Failed:$$failed"; exit 1; }
