#include "support.h"

#include "base/harmless.h"
#include "base/system.h"

#include <fcntl.h>
#include <string.h>

static void expect_masks(enum secret_setting setting, const char *const (*cases)[2], size_t count) {
    char masked[256], again[256];
    for (size_t i = 0; i < count; i++) {
        mask_secrets(masked, sizeof masked, cases[i][0], setting);
        assert_string_equal(masked, cases[i][1] ? cases[i][1] : cases[i][0]);
        mask_secrets(again, sizeof again, masked, setting);
        assert_string_equal(again, masked);
    }
}

static void commands_lose_their_secrets_and_nothing_else(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"a --hf_token=x --password y z", "a --hf_token=*** --password *** z"},
        {"a wandb.api_key=x +hub.authToken=y", "a wandb.api_key=*** +hub.authToken=***"},
        {"AWS_SECRET_ACCESS_KEY=a/b+c HFTOKEN=x API_KEY_2=y a",
         "AWS_SECRET_ACCESS_KEY=*** HFTOKEN=*** API_KEY_2=*** a"},
        {"--API-KEY 'two words' --comet_key \"x\"", "--API-KEY '***' --comet_key \"***\""},
        {"https://bob:x@host/a redis://:x@host:1", "https://***@host/a redis://***@host:1"},
        {"s3://id:a/b@c@bucket git+https://x@host/a", "s3://***@bucket git+https://***@host/a"},
        {"https://h/a?sig=x&b=1&X-Amz-Signature=y", "https://h/a?sig=***&b=1&X-Amz-Signature=***"},
        {"{\"api_key\": \"x\", \"n\": 1}", "{\"api_key\": \"***\", \"n\": 1}"},
        {"-H Authorization: Bearer x y", "-H Authorization: Bearer *** y"},
        {"login hf_FAKEfakeFAKEfake0123 hf_deepspeed_configuration", "login *** hf_deepspeed_configuration"},
        {"--max_tokens 512 --tokenizer gpt2 --eos_token </s> --pad_token_id 0 --max-new-token=3", NULL},
        {"--text_key text --num_pass 2 --password-file f --use_auth_token --fp16 use_auth_token=True", NULL},
        {"http://host:80/a@b ssh://git@host/a tcp://[::1]:2/x@y author=me monkey=1", NULL},
    };
    expect_masks(IN_COMMAND, cases, COUNT_OF(cases));
}

static void code_loses_only_quoted_values(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"load(name, token=\"x\").cuda()", "load(name, token=\"***\").cuda()"},
        {"os.environ['HF_TOKEN'] = f'a\\'b'; y = 1", "os.environ['HF_TOKEN'] = f'***'; y = 1"},
        {"get(\"https://bob:x@host\")", "get(\"https://***@host\")"},
        {"key = self.project(token)", NULL},
        {"if token == \"a\": sorted(x, key=len)", NULL},
    };
    expect_masks(IN_CODE, cases, COUNT_OF(cases));
}

static void an_argument_is_masked_whole_and_before_it_is_cut(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"--password", "-two words", "***"},
        {"a", "--password=two words", "--password=***"},
        {"-H", "Authorization: Bearer x", "Authorization:***"},
        {"-ec", "TOKEN=x python a.py", "TOKEN=*** python a.py"},
        {"--use_auth_token", "--fp16", "--fp16"},
        {"token", "a", "a"},
        {"a", "https://bob:a-password-longer-than-the-room@h", "https://***@h"},
    };
    char masked[32];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        mask_argument(masked, sizeof masked, cases[i][1], cases[i][0]);
        assert_string_equal(masked, cases[i][2]);
    }
}

/* Words are split at bars. */
static void a_stored_command_has_only_harmless_words(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"python|-m|my_package.fine_tune|--batch_key|donor|--lr|3e-4|--layers|-1|2|--fp16|--eval_strategy=steps", NULL},
        {"./odd-program|/dev/null|--model|Acme/Wombat-7B-v0.1|trainer.devices=2|+data.name=wombats|-ngl|99", NULL},
        {"env|PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True|vllm|serve|meta-llama/Llama-3.1-8B-Instruct", NULL},
        {"a|--use_auth_token|--max_tokens|512|use_auth_token=True|--password-file|/dev/null|", NULL},
        {"a|--pwd|swordfish|--model_token=test|--api_keys|1234|--api-key|a|b|--opts|W.API_KEY|swordfish",
         "a|--pwd|***|--model_token=***|--api_keys|***|--api-key|***|***|--opts|W.API_KEY|***"},
        {"a|swordfish|-p|swordfish|-pswordfish|--anything|swordfish|ANY=swordfish|--name|wombat|swordfish",
         "a|***|-p|***|***|--anything|***|ANY=***|--name|wombat|***"},
        {"a|--model|gsk_FAKE6abcdefghijklmnopqrs|--data|https://wombat/T0/B0/"
         "x|--config={\"k\":\"wombat\"}|--name|me@host",
         "a|--model|***|--data|***|--config=***|--name|***"},
        {"a|--run_name|3f9a0c7be41d52a86c09|Zm9vYmFy==|--password|-abc|--password|a=1|--id|4111111111111111",
         "a|--run_name|***|***|--password|***|--password|***|--id|***"},
        {"sh|-c|LOGIN=swordfish python train.py|-c|python train.py 3", "sh|-c|LOGIN=***|-c|python train.py 3"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char words[256], kept[256], *rest = words;
        size_t used = 0;
        append_within(words, sizeof words, 0, cases[i][0], strlen(cases[i][0]));
        struct argument_place place = {.folder = AT_FDCWD};
        for (const char *word; (word = strsep(&rest, "|"));) {
            used += keep_harmless_argument(kept + used, sizeof kept - used, word, &place);
            used = append_within(kept, sizeof kept, used, "|", rest != NULL);
        }
        assert_string_equal(kept, cases[i][1] ? cases[i][1] : cases[i][0]);
    }
}

static void stored_text_has_only_common_and_spelled_words(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"eval epoch 3, layer12", "", "eval epoch 3, layer12"},
        {"request of alice@example.com with swordfish tokens", "", "request of *** with *** tokens"},
        {"wombat swordfish hunter2", "wombat", "wombat ***"},
        {"key hf_FAKE8abcdefghijklmnopqrstu", "hf_FAKE8abcdefghijklmnopqrstu", "key ***"},
        {"failed pin: 1234 again", "", "failed *** again"},
    };
    char kept[128];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        keep_harmless_text(kept, sizeof kept, cases[i][0], cases[i][1]);
        assert_string_equal(kept, cases[i][2]);
    }
}

static void a_stored_line_has_only_harmless_strings(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"x = einsum('bhqd,bhkd->bhqk', batch[\"wombat_ids\"].to(f\"cuda:{rank}\"))  # it's 2 GiB, 保存", NULL},
        {"Client('swordfish', token=\"test\").cuda()  # or hunter2", "Client('***', token=\"***\").cuda()  # or ***"},
        {"load(\"swordfish", "load(\"***"},
    };
    char kept[128], again[128];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        keep_harmless_code(kept, sizeof kept, cases[i][0]);
        assert_string_equal(kept, cases[i][1] ? cases[i][1] : cases[i][0]);
        keep_harmless_code(again, sizeof again, kept);
        assert_string_equal(again, kept);
    }
}

static void keys_look_random_and_names_do_not(void **state) {
    (void)state;
    static const char *const keys[] = {"hf_FAKE1abcdefghijklmnopq", "3f9a0c7be41d52a86c09e1", "xQzTbWkLpRmNvJhYgFdS",
                                       "AKIAIOSFODNN7EXAMPLE1X", "qwhzkxnvbrtyplmcdfgjsaeuio"};
    static const char *const names[] = {"Wav2Vec2EncoderLayerStableLayerNorm",
                                        "Qwen2_5_VLForConditionalGeneration",
                                        "XLMRobertaForSequenceClassification",
                                        "Conv2dNormActivation",
                                        "GPT2LMHeadModel",
                                        "Wav2Vec2SamePadLayer",
                                        "T5LayerCrossAttention",
                                        "TwoWayLongTermGatedUnit",
                                        "NewGELUActivation",
                                        "UNetMidBlock2DCrossAttn",
                                        "CrossAttnUpBlock2D"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_string_equal(looks_random(keys[i], strchr(keys[i], 0)) ? keys[i] : "", keys[i]);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(looks_random(names[i], strchr(names[i], 0)) ? names[i] : "", "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commands_lose_their_secrets_and_nothing_else),
        cmocka_unit_test(code_loses_only_quoted_values),
        cmocka_unit_test(an_argument_is_masked_whole_and_before_it_is_cut),
        cmocka_unit_test(a_stored_command_has_only_harmless_words),
        cmocka_unit_test(stored_text_has_only_common_and_spelled_words),
        cmocka_unit_test(a_stored_line_has_only_harmless_strings),
        cmocka_unit_test(keys_look_random_and_names_do_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
