#include "frameworks/framework.h"

/* clang-format off */
FRAMEWORK(
    .name = "llama.cpp",
    .sizing = SHRINKS_TO_FIT,
    .model_flags = TEXTS("-m", "--model"),
    .plumbing_functions = TEXTS("ggml_", "alloc_tensor_range"),
    .marks = MARKS(
        {NULL, "llama_kv_cache", CATEGORY_KV_CACHE, .phase = PHASE_LOADING},
        {NULL, "llama_memory_recurrent::llama_", CATEGORY_KV_CACHE, .phase = PHASE_LOADING},
        {NULL, "llama_model::create_memory", CATEGORY_KV_CACHE, .phase = PHASE_LOADING},
        {NULL, "llama_model::load_tensors", CATEGORY_WEIGHTS, .phase = PHASE_LOADING},
        {NULL, "llama_model_load", CATEGORY_WEIGHTS, .phase = PHASE_LOADING},
        {NULL, "llama_adapter_lora_init", CATEGORY_WEIGHTS, .phase = PHASE_LOADING},
        {NULL, "llama_init_from_model", CATEGORY_COMPUTE, .phase = PHASE_LOADING},
        {NULL, "llama_decode", CATEGORY_COMPUTE, .phase = PHASE_GENERATION},
        {NULL, "llama_encode", CATEGORY_COMPUTE, .phase = PHASE_GENERATION}),
    .settings = SETTINGS(
        {"-c", CATEGORY_KV_CACHE, .lever = LEVER_CONTEXT, .flags = TEXTS("-c", "--ctx-size"),
         .slots_flags = TEXTS("-np", "--parallel"), .pooling_flags = TEXTS("-kvu", "--kv-unified"),
         .price = PRICE_RESOURCES, .effect = "A prompt and its answer then get at most that many tokens."},
        {"-ngl", CATEGORY_WEIGHTS, .lever = LEVER_LAYERS, .flags = TEXTS("-ngl", "--gpu-layers", "--n-gpu-layers"),
         .price = PRICE_TIME, .effect = "The other layers run on the CPU, which is much slower."},
        {"-ub", CATEGORY_COMPUTE, .value = "128", .flags = TEXTS("-ub", "--ubatch-size"),
         .price = PRICE_TIME, .effect = "Prompts are then read in smaller pieces, and more slowly."}));
/* clang-format on */
