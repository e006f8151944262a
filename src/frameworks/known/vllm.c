#include "frameworks/framework.h"

#define CALLS TEXTS("LLM", "EngineArgs", "AsyncEngineArgs")

/* clang-format off */
FRAMEWORK_WORDS(
    .openings = TEXTS("No available memory for the cache blocks", "To serve at least one request",
                      "The model's max seq len", "Free memory on device"),
    .words = " based decrease decreasing desired engine estimated increase increasing initializing kv larger least "
             "maximum needed serve startup stored utilization ");

FRAMEWORK(
    .name = "vLLM",
    .packages = TEXTS("vllm"),
    .sizing = FILLS_CARD,
    .headroom = 1 << 30,
    .paths = TEXTS("-packages/vllm/", "/vllm/vllm/", "/vllm/v1/"),
    .plumbing = TEXTS("/vllm/utils/vmm_driver.py", "/vllm/utils/extensible_tensor.py", "/vllm/device_allocator/",
                      "/vllm/tracing/"),
    .refusals = TEXTS("No available memory for the cache blocks", "is larger than the available KV cache memory",
                      "that can be stored in KV cache", ") on startup is less than"),
    /* Kernels never run there, and optimising or building them takes minutes. Nor should a real run inherit them. */
    .on_simulator = TEXTS("DISABLE_PTXAS_OPT=1", "VLLM_USE_FLASHINFER_SAMPLER=0", "VLLM_DISABLE_COMPILE_CACHE=1"),
    .marks = MARKS(
        {"/model_executor/model_loader/", NULL, CATEGORY_WEIGHTS, .phase = PHASE_LOADING},
        {"/utils/extensible_tensor.py", "_map_chunk_at", .category = CATEGORY_KV_CACHE},
        {"/worker/", "allocate_kv_cache", CATEGORY_KV_CACHE, .phase = PHASE_LOADING},
        {"/worker/", "_allocate_kv_cache", CATEGORY_KV_CACHE, .phase = PHASE_LOADING},
        {"/worker/", "_allocate_kv_cache_tensors", CATEGORY_KV_CACHE, .phase = PHASE_LOADING},
        {"/worker/", "capture_model", CATEGORY_GRAPHS, .phase = PHASE_LOADING},
        {"/worker/", "profile_run", CATEGORY_ACTIVATIONS, PHASE_LOADING, "profiling run"},
        {"/worker/", "_dummy_sampler_run", CATEGORY_ACTIVATIONS, PHASE_LOADING, "sampler"},
        {"/worker/", "sample_tokens", CATEGORY_ACTIVATIONS, .part = "sampler"},
        {"/engine/", "step", .phase = PHASE_GENERATION},
        {"/engine/", "step_with_batch_queue", .phase = PHASE_GENERATION}),
    .settings = SETTINGS(
        {"enable_sleep_mode", CATEGORY_KV_CACHE, .value = "True", .frees_for_others = true, .price = PRICE_TIME,
         .effect = "With llm.sleep() before the trainer's turn and llm.wake_up() after it, the two take turns on the "
                   "card. TRL does that with vllm_enable_sleep_mode=True."},
        {"kv_cache_memory_bytes", CATEGORY_KV_CACHE, .lever = LEVER_BYTES, .calls = CALLS,
         .flags = TEXTS("--kv-cache-memory-bytes", "--kv-cache-memory"),
         .price = PRICE_TIME, .effect = "That size bounds how many requests run at once."},
        {"gpu_memory_utilization", CATEGORY_KV_CACHE, .lever = LEVER_CARD_SHARE, .calls = CALLS,
         .flags = TEXTS("--gpu-memory-utilization"), .price = PRICE_TIME,
         .effect = "vLLM takes that share of the card, unless kv_cache_memory_bytes is set."},
        {"max_model_len", CATEGORY_KV_CACHE, .lever = LEVER_QUOTED, .calls = CALLS,
         .flags = TEXTS("--max-model-len"), .quoted_after = "estimated maximum model length is ",
         .price = PRICE_RESOURCES, .effect = "A prompt and its answer must then fit in that many tokens."},
        {"enforce_eager", CATEGORY_GRAPHS, .value = "True", .calls = CALLS, .flags = TEXTS("--enforce-eager"),
         .price = PRICE_TIME, .effect = "It then captures no CUDA graphs, and decodes more slowly."},
        {"max_num_seqs", CATEGORY_ACTIVATIONS, "sampler", LEVER_BATCH, .calls = CALLS,
         .flags = TEXTS("--max-num-seqs"), .price = PRICE_TIME, .effect = "Fewer requests then run at once."},
        {"max_num_batched_tokens", CATEGORY_ACTIVATIONS, "profiling run", LEVER_BATCH, .calls = CALLS,
         .flags = TEXTS("--max-num-batched-tokens"),
         .price = PRICE_TIME, .effect = "Prompts are then read in smaller pieces, and more slowly."}));
/* clang-format on */
