"""The accuracy suite, for scripts/accuracy and scripts/gpu-check. Its jobs and figures are in tests/accuracy."""
