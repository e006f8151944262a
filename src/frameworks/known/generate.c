#include "frameworks/framework.h"

/* clang-format off */
#define NOT_REENTRANT "{\"use_reentrant\": False}"
#define CHECKPOINTING(word) \
    {word "_enable(" NOT_REENTRANT ")", "/transformers/modeling_utils.py", word "_kwargs", word, \
     {word "_kwargs", NOT_REENTRANT}}

FRAMEWORK(
    .name = "Transformers",
    .packages = TEXTS("transformers"),
    .paths = TEXTS("/transformers/cache_utils.py", "/transformers/generation/"),
    .models = &(const struct models){
        .path = "/transformers/models/",
        .makers = TEXTS("*Model*.from_pretrained", "*For[A-Z]*.from_pretrained", "from_config", "*For[A-Z]*"),
        .loaders = TEXTS("*Model*.from_pretrained", "*For[A-Z]*.from_pretrained"),
        .causal_loss = "ForCausalLMLoss",
        .tasks = (const struct keyword[]){{"ForCausalLM", "CAUSAL_LM"}, {"LMHeadModel", "CAUSAL_LM"},
                                          {"ForSequenceClassification", "SEQ_CLS"}, {"ForTokenClassification", "TOKEN_CLS"},
                                          {"ForQuestionAnswering", "QUESTION_ANS"},
                                          {"T5ForConditionalGeneration", "SEQ_2_SEQ_LM"},
                                          {"BartForConditionalGeneration", "SEQ_2_SEQ_LM"}, {0}},
        .four_bits = {"quantization_config", "transformers.BitsAndBytesConfig(load_in_4bit=True, "
                                             "bnb_4bit_quant_type=\"nf4\", bnb_4bit_compute_dtype=torch."},
        /* From 5.23 the old name is ignored once the new one is set. Before 4.35 there is only the reentrant kind. */
        .switches = SWITCHES(CHECKPOINTING("activation_checkpointing"), CHECKPOINTING("gradient_checkpointing"))},
    .marks = MARKS({"/cache_utils.py", NULL, .category = CATEGORY_KV_CACHE}),
    .settings = SETTINGS(
        {"max_new_tokens", CATEGORY_KV_CACHE, .lever = LEVER_NEW_TOKENS, .calls = TEXTS("generate"),
         .flags = TEXTS("--max-new-tokens"), .price = PRICE_RESULTS, .effect = "Longer answers are then cut short."},
        {"cache_implementation", CATEGORY_KV_CACHE, .value = "\"offloaded\"", .calls = TEXTS("generate"),
         .price = PRICE_TIME, .effect = "The cache then waits in host RAM, and generation is slower."}));
/* clang-format on */
