#include "frameworks/framework.h"

#define DECODER "VAE's decoder"
#define ENCODER "VAE's encoder"

/* clang-format off */
#define SLICING(part) \
    {"enable_slicing", CATEGORY_ACTIVATIONS, part, .owner = "vae", .needs_batch = true, .price = PRICE_TIME, \
     .effect = "The VAE then takes one image at a time."}
#define TILING(part) \
    {"enable_tiling", CATEGORY_ACTIVATIONS, part, .owner = "vae", .price = PRICE_RESULTS, \
     .effect = "The VAE then works in overlapping tiles, whose tones may differ a little."}

FRAMEWORK(
    .name = "diffusers",
    .packages = TEXTS("diffusers"),
    .paths = TEXTS("-packages/diffusers/", "/src/diffusers/"),
    .models = &(const struct models){
        .path = "/diffusers/models/",
        .makers = TEXTS("*Model*.from_pretrained", "*Model*.from_config"),
        .loaders = TEXTS("*Model*.from_pretrained", "*Pipeline*.from_pretrained"),
        .switches = SWITCHES({.method = "enable_gradient_checkpointing()"})},
    .marks = MARKS(
        {"/pipelines/", "__call__", .phase = PHASE_GENERATION},
        {"/models/autoencoders/", "decode", CATEGORY_ACTIVATIONS, .part = DECODER},
        {"/models/autoencoders/", "encode", CATEGORY_ACTIVATIONS, .part = ENCODER}),
    .settings = SETTINGS(SLICING(DECODER), TILING(DECODER), SLICING(ENCODER), TILING(ENCODER)));
/* clang-format on */
